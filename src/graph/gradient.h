// Reverse-mode differentiation: the gradients are more nodes of the same graph.
#pragma once

#include "graph/graph.h"

typedef struct {
  NodeId value, gradient;
} Seed;

// Given the gradients of some values, returns one for each node that the graph had, or NO_NODE where none flows.
// A gradient has its node's span, and is that of one row: the caller adds up rows.
const NodeId *graph_differentiate(Graph *graph, const Seed *seeds, int seed_count);
