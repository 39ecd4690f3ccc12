// Typed results for sedum.hpp. A program that includes this needs nlohmann/json 3.11 or later.
//
//   const auto done = sedum::parse<sedum::Completion>(session.generate(request).finish());
//   if (done.finish_reason == sedum::FinishReason::kLength) std::cout << done.text << "...";
//
// The library gives every result as JSON text, so that results can gain keys while the ABI stays
// as it is. This header has a struct for each kind of result, whose members are named for its keys,
// and parse<T>() fills one in. Keys that a struct lacks are ignored, so a program goes on working
// with a later library.
//
// The calls of sedum.hpp could have returned these structs themselves. They do not, because every
// program would then depend on a JSON library, even one that has its own or only streams text.
#pragma once

#include "sedum/cpp/descriptions.hpp"
#include "sedum/cpp/events.hpp"
#include "sedum/cpp/reports.hpp"
#include "sedum/sedum.hpp"
