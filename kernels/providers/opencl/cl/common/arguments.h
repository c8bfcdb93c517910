// What the host passes to kernels by value. Both C++ and OpenCL C read this file, so they agree on the layout. Each
// defines Int, of 32 bits, before it. Offsets and strides count elements.

// Where a tensor starts in its buffer, and how far apart its pixels are.
struct Place {
  Int offset;
  Int pixel_stride;
};

// How a window slides along one axis.
struct Axis {
  Int input;
  Int output;
  Int kernel_size;
  Int stride;
  Int dilation;
  Int pad;
};

// In the order of Activation::Kind, then the two GELUs. The host passes "none" as a clamp with infinite bounds.
enum { kClamp = 1, kLeaky, kHardSigmoid, kHardSwish, kSigmoid, kSwish, kTanh, kExp, kGeluByErf, kGeluByTanh };

// output = activation(result + residual)
struct PostOps {
  Int activation;
  float a;
  float b;
  Int has_residual;
  struct Place residual;
};

// A convolution as an implicit GEMM, with a row for each output pixel. Weights are packed in panels of columns: the
// bias, then a row for each tap and input channel. A buffer holds some of the panels, then zeros for padded taps.
struct GemmParams {
  struct Place input;
  struct Place output;
  struct Axis down;
  struct Axis across;
  Int pixels;
  Int group_inputs;
  Int group_outputs;
  Int group_panels;
  Int first_panel;  // those in this buffer
  Int panels;
  Int task_pixels;
  struct PostOps post_ops;
};

// Channels-last images, of which a task takes one vector of channels along part of one output line.
struct Lines {
  struct Place input;
  struct Place output;
  struct Axis down;
  struct Axis across;
  Int channels;
  Int task_pixels;
};

struct Pooling {
  Int average;
  // The input positions whose taps an average divides by.
  Int top;
  Int bottom;
  Int left;
  Int right;
};

struct Normalisation {
  Int reach;  // the channels on each side
  float scale;
  float bias;
  float beta;
};

// The two input positions around an output's, and the interpolation weight of the second.
struct Neighbours {
  Int low;
  Int high;
  float share;
};

// An offset or a stride for the target and for each of two sources.
struct Steps {
  Int target;
  Int first;
  Int second;
};

enum { kMostLoops = 9 };

// Loops, innermost first. A task takes a patch of the two innermost.
struct Nest {
  Int depth;
  Int patch_columns;
  Int patch_rows;
  struct Steps start;
  Int counts[kMostLoops];
  struct Steps steps[kMostLoops];
};

// In the order of Binary::Kind, then the remainders, then those that ignore one of their two operands.
enum {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMax,
  kMin,
  kPrelu,
  kFloored,
  kTruncated,
  kFirst,
  kSecond,
  kMagnitude,
  kSignum
};

// The outcomes of comparing two values. A relation is the sum of those in which it holds.
enum { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

// An element of any type, in the first bytes.
struct Bits {
  Int words[2];
};

// Dense matrices of [rows, depth] and [depth, columns], or their transposes.
struct Matrices {
  struct Steps start;
  Int rows;
  Int depth;
  Int columns;
};

// A dense tensor as [outer, length, inner], whose lines run along the middle axis.
struct AxisLines {
  Int input;
  Int output;
  Int length;
  Int inner;
};

// What a layer norm multiplies each line by, or adds to it. The step is 0 for a single value.
struct Coefficients {
  Int offset;
  Int step;
};

// A table of [outer, size, inner], the indices along its middle axis, and the rows of [outer, count, inner] that they
// pick. All three are dense.
struct Indexing {
  Int table;
  Int indices;
  Int rows;
  Int size;
  Int count;
  Int inner;
};

// The first index that a kernel found outside its axis. The size is 0 until then.
struct BadIndex {
  Int size;
  struct Bits index;
};

// Where the rows of [batch, heads, tokens] start in a tensor.
struct Heads {
  Int offset;
  Int item;
  Int head;
  Int token;
};

struct AttentionParams {
  struct Heads query;
  struct Heads key;
  struct Heads value;
  struct Heads output;
  struct Heads mask;  // its tokens are the queries
  Int mask_key_step;
  Int heads;
  Int sharing;  // how many heads have the same keys and values
  Int queries;
  Int keys;
  Int features;
  Int value_features;
  Int masked;
  Int causal;
  float scale;
  float empty_row;  // the output of a query that sees no key
};

struct RecurrentParams {
  Int output;
  Int first_state;
  Int peepholes;  // negative without them
  Int projected;  // in the scratch memory: the inputs times their weights, as [steps, batch, gates * hidden]
  Int carried;    // there too: [batch, 2, hidden], for a GRU that resets before its product
  Int steps;
  Int batch;
  Int hidden;
  Int reverse;
  Int couples_gates;
  float clip;
  struct PostOps gate;
  struct PostOps candidate;
  struct PostOps cell;
};
