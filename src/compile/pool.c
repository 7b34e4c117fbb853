#include "compile/pool.h"

#include <pthread.h>
#include <stdbool.h>

// NVRTC recurses deeply on templates.
enum { STACK_BYTES = 32 << 20 };

struct Pool {
  pthread_mutex_t lock;
  pthread_cond_t progressed;
  void (*job)(void *, int);
  void *context;
  int next, count, thread_count;
  bool *done;
  pthread_t *threads;
};

static void *work(void *argument) {
  Pool *pool = argument;
  pthread_mutex_lock(&pool->lock);
  while (pool->next < pool->count) {
    const int index = pool->next++;
    pthread_mutex_unlock(&pool->lock);
    pool->job(pool->context, index);
    pthread_mutex_lock(&pool->lock);
    pool->done[index] = true;
    pthread_cond_broadcast(&pool->progressed);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

Pool *pool_start(Arena *arena, int threads, int count, void (*job)(void *, int), void *context) {
  Pool *pool = NEW(arena, Pool, 1);
  *pool = (Pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,      job, context, 0, count, 0,
                 NEW(arena, bool, count),   NEW(arena, pthread_t, threads)};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  for (int i = 0; i < threads && i < count; i++) {
    pool->thread_count += pthread_create(&pool->threads[pool->thread_count], &attributes, work, pool) == 0;
  }
  pthread_attr_destroy(&attributes);
  if (pool->thread_count == 0) work(pool);
  return pool;
}

void pool_wait_for(Pool *pool, int index) {
  pthread_mutex_lock(&pool->lock);
  while (!pool->done[index]) pthread_cond_wait(&pool->progressed, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}

void pool_stop(Pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->count = 0;
  pthread_mutex_unlock(&pool->lock);
  while (pool->thread_count > 0) pthread_join(pool->threads[--pool->thread_count], NULL);
}
