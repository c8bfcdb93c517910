#include "bench/worker/model_options.h"

namespace ridge {

ModelOptions model_options(const protocol::Load& request) {
  ModelOptions options{.sizes = {.batch = request.batch,
                                 .named = request.named_shapes,
                                 .in_order = request.shapes_in_order,
                                 .dims = request.dims},
                       .format = request.format,
                       .tensors = request.tensors};
  if (!request.weights.empty()) options.weights = request.weights;
  if (!request.image_size.empty()) options.sizes.image = {request.image_size.at(0), request.image_size.at(1)};
  return options;
}

}  // namespace ridge
