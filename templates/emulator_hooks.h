// What an emulated kernel asks of the program that runs it. The program sets the kernel's `fnt_emulator` to one.

typedef struct {
  int thread;
  unsigned block, blocks;
  char *shared;
  void (*block_sync)(void);
  float (*shuffle_xor)(float value, int lanes);
  void (*copy_start)(int offset, const char *from, int bytes);
  void (*copy_commit)(void);
  void (*copy_wait)(int pending);
  void (*fault)(const char *cause);  // does not return
} EmulatorHooks;
