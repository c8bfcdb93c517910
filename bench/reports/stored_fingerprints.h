#pragma once

#include <map>
#include <string>

#include "bench/reports/document.h"

// The fingerprints of bench/reports/fingerprint.h, as a report's context holds them.
namespace ridge {

// By their keys.
std::map<std::string, std::string> fingerprints_in(const Document& document);

// Drops the fingerprints of models, inputs and engines that have no timed row, and may therefore change.
void drop_unused_fingerprints(Document& document);

// Whether it is that of a model or an input, whose name must mean one thing wherever it was timed.
bool is_same_on_every_machine(std::string_view key);

// The thing that the key stands for, such as "the model 'net'". Empty for any other key of a context.
std::string fingerprint_subject(std::string_view key);

}  // namespace ridge
