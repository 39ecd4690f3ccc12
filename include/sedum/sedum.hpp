// Sedum for C++20: the C ABI of sedum.h, with owned handles and with errors as exceptions.
//
//   sedum::Model model("model.sedum");
//   sedum::Session session(model);
//   for (const sedum::Event& event : session.generate(R"({"prompt": "Once upon a time"})")) {
//     if (event.kind == sedum::EventKind::kText) std::cout << event.data;
//   }
//
// JSON crosses as text, so that an app can use whichever JSON library it has; sedum/results.hpp
// turns results into structs. The rules of sedum.h on threads and lifetimes hold here too.
#pragma once

#include "sedum/cpp/basics.hpp"
#include "sedum/cpp/embed.hpp"
#include "sedum/cpp/image.hpp"
#include "sedum/cpp/index.hpp"
#include "sedum/cpp/model.hpp"
#include "sedum/cpp/router.hpp"
#include "sedum/cpp/speech.hpp"
#include "sedum/cpp/store.hpp"
