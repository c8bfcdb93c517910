#pragma once

#include "graphs/execution/step.h"
#include "tools/compile/backend.h"
#include "tools/compile/ports.h"

// The C interface that every backend implements.
namespace ridge::compile {

Artifact model_header(const Job& job, const Ports& ports, Index layers, const Generated& generated,
                      bool overwrites_inputs);

// The definitions of its functions that give the ports, and of the layers' names. `address` is an expression for the
// memory of a slot, of type void*.
std::string port_functions(const Job& job, const Plan& plan, const std::function<std::string(SlotId)>& address);

// What a comment says of a step.
std::string step_comment(const Step& step);

}  // namespace ridge::compile
