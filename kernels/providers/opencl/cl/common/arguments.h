// What the host passes to kernels by value. Both C++ and OpenCL C read this file, so they agree on the layout. Each
// defines Int, of 32 bits, before it. Offsets and strides count elements.

// How the elements of a real tensor are stored. The last two are signed bytes:
//
//   kQuantized   is read as (stored - zero) * scale, and written as round(value / scale) + zero
//   kSteps       is read as stored - zero, and written as round(value * scale + zero), as in kernels/core/integer.h
enum { kF32, kF16, kBf16, kQuantized, kSteps };

struct Scaling {
  float scale;
  float zero;
  float lowest;  // of what may be stored
  float highest;
};

// Where a tensor starts in its buffer, how far apart its pixels are, and what its bytes stand for.
struct Storage {
  Int offset;
  Int pixel_stride;
  struct Scaling scaling;
};

enum { kMostTensors = 5 };

// Every kernel's first argument. PoCL spends time on each argument of each launch, so these go together.
struct Header {
  Int tasks;
  struct Storage tensors[kMostTensors];  // in the order of the kernel's parameters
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

// In the order of Activation::Kind, then the two GELUs.
enum {
  kIdentity,
  kClamp,
  kLeaky,
  kHardSigmoid,
  kHardSwish,
  kSigmoid,
  kSwish,
  kTanh,
  kExp,
  kGeluByErf,
  kGeluByTanh,
  kAnyActivation
};

// output = activation(result + residual)
struct PostOps {
  Int activation;
  float a;
  float b;
  Int has_residual;
};

// A convolution as an implicit GEMM for each group, with a row for each output pixel. The depth runs through the
// planes of the input, then the taps, then the channels of a pixel. A channels-last image is one plane, and a
// channels-first one has a plane for each channel. common/panels.cl describes the weights.
struct GemmParams {
  struct Axis down;
  struct Axis across;
  Int pixels;
  Int pointwise;  // whether the input is a plain matrix
  Int planes;
  Int channels;  // of one group, in a plane
  Int plane_step;
  Int image_step;
  Int input_end;
  Int words;  // the rows of a panel of weights
  Int group_outputs;
  Int group_panels;
  Int first_panel;  // those of this launch
  Int panels;
  Int task_pixels;
  Int task_panels;
  Int block_pixels;  // on a CPU, those that meet all of a task's panels before the next do
  Int staged_pitch;  // on a CPU, the words from one row of its local memory to the next
  Int splits;        // on a GPU, the parts of the depth that are summed separately
  struct PostOps post_ops;
};

// The two pairs of Winograd's points along an axis with six. An axis with four has 1.
#define NEAR_POINT 0.625F
#define FAR_POINT 1.5F

// An image in tiles, and their transforms as [points, tiles, channels].
struct Tiles {
  struct Axis down;  // from the image to the tiles, which are the outputs of these windows
  struct Axis across;
  Int channels;
  Int first;  // the tile that this launch starts with, and that its transforms start with
  Int point_step;
  Int task_vectors;
};

// Channels-last images, of which a task takes some vectors of channels along part of some output lines.
struct Lines {
  struct Axis down;
  struct Axis across;
  Int channels;
  Int task_pixels;
  Int task_vectors;
  Int task_lines;
};

// The input positions whose taps an average divides by.
struct Pooling {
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

// Loops, innermost first. A task takes a patch of the three innermost. A kernel must index these arrays with constants
// only, or a GPU keeps the whole structure in scratch memory.
struct Nest {
  Int depth;
  Int patch_columns;
  Int patch_rows;
  Int patch_layers;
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
  Int rows;
  Int depth;
  Int columns;
};

// A dense tensor as [outer, length, inner], whose lines run along the middle axis.
struct AxisLines {
  Int length;
  Int inner;
  Int team;  // the work-items that share a line: a power of two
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
  Int has_peepholes;
  // The scratch memory starts with the inputs times their weights, as [steps, batch, gates * hidden]. Here it has
  // [batch, 2, hidden], for a GRU that resets before its product.
  Int carried;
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
