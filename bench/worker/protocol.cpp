#include "bench/worker/protocol.h"

#include <nlohmann/json.hpp>

#include "support/error.h"

namespace ridge {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Passage, tokens, generates, depth)

}  // namespace ridge

namespace ridge::protocol {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, name, type, shape, dim_names)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Describe, engine, model, weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Describe::Reply, inputs, outputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UsedDevice, api, name, type, driver)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Load, engine, model, weights, precision, image_size, batch, threads, inputs,
                                   algorithm, device, program_cache, format, tensors, input_names, records, without,
                                   ranges, dims, named_shapes, shapes_in_order, accurate, tuning_trials, tuning_file,
                                   passage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Load::Reply, seconds, arena_bytes, idle_resident_bytes, algorithms, compute_units,
                                   programs_built, programs_cached, cache_bytes, device)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tune, network)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tune::Reply, finished, trials)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunOnce, outputs, inputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunOnce::Reply, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Repeat, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Repeat::Reply, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WarmUp, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WarmUp::Reply, fallback_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Time, runs, start, period)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Time::Reply, seconds, cpu_seconds, peak_resident_bytes, kernel_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Layer, name, kind, provider, algorithm, problem, fused, macs,
                                                operations, tensor_bytes, weight_bytes, transcendentals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile::Reply, seconds, layers, layer_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadKernel, provider, descriptor, batch, precision, threads, cpus, cold, algorithm,
                                   device, program_cache, device_threads, expected, expected_in_f32)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadKernel::Reply, algorithm, max_error, operations, bytes, compute_units,
                                   precision_error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimeKernel, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimeKernel::Reply, seconds, cpu_seconds, kernel_seconds, round_seconds)

namespace {

Json dispatch(Server& server, const Json& request) {
  const std::string command = request.at("command");
  if (command == Load::kCommand) return server.serve(request.get<Load>());
  if (command == RunOnce::kCommand) return server.serve(request.get<RunOnce>());
  if (command == Repeat::kCommand) return server.serve(request.get<Repeat>());
  if (command == WarmUp::kCommand) return server.serve(request.get<WarmUp>());
  if (command == Time::kCommand) return server.serve(request.get<Time>());
  if (command == Profile::kCommand) return server.serve(request.get<Profile>());
  if (command == LoadKernel::kCommand) return server.serve(request.get<LoadKernel>());
  if (command == TimeKernel::kCommand) return server.serve(request.get<TimeKernel>());
  fail("unknown command '{}'", command);
}

}  // namespace

template <class Request>
std::string encode_request(const Request& request) {
  Json message = request;
  message["command"] = Request::kCommand;
  try {
    return message.dump();
  } catch (const Json::type_error&) {
    for (const Json& value : message.flatten()) {
      if (!value.is_string()) continue;
      const std::string readable = value.dump(-1, ' ', false, Json::error_handler_t::replace);
      if (Json::parse(readable) != value) fail("the name {} is not UTF-8, as a worker needs; rename it", readable);
    }
    throw;
  }
}

template <class Request>
typename Request::Reply decode_reply(const std::string& line) {
  const Json reply = Json::parse(line);
  if (reply.contains("unsupported")) throw Unsupported(reply["unsupported"].get<std::string>());
  if (reply.contains("error")) throw std::runtime_error(reply["error"].get<std::string>());
  Json whole = typename Request::Reply{};
  whole.update(reply);
  return whole.get<typename Request::Reply>();
}

template std::string encode_request(const Describe&);
template std::string encode_request(const Load&);
template std::string encode_request(const Tune&);
template std::string encode_request(const RunOnce&);
template std::string encode_request(const Repeat&);
template std::string encode_request(const WarmUp&);
template std::string encode_request(const Time&);
template std::string encode_request(const Profile&);
template std::string encode_request(const LoadKernel&);
template std::string encode_request(const TimeKernel&);
template Describe::Reply decode_reply<Describe>(const std::string&);
template Load::Reply decode_reply<Load>(const std::string&);
template Tune::Reply decode_reply<Tune>(const std::string&);
template RunOnce::Reply decode_reply<RunOnce>(const std::string&);
template Repeat::Reply decode_reply<Repeat>(const std::string&);
template WarmUp::Reply decode_reply<WarmUp>(const std::string&);
template Time::Reply decode_reply<Time>(const std::string&);
template Profile::Reply decode_reply<Profile>(const std::string&);
template LoadKernel::Reply decode_reply<LoadKernel>(const std::string&);
template TimeKernel::Reply decode_reply<TimeKernel>(const std::string&);

std::string answer(Server& server, const std::string& line) {
  Json reply;
  try {
    reply = dispatch(server, Json::parse(line));
  } catch (const Unsupported& reason) {
    reply = {{"unsupported", reason.what()}};
  } catch (const std::bad_alloc&) {
    reply = {{"error", "out of memory"}};
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}};
  }
  return reply.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ridge::protocol
