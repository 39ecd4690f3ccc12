// One turn of a chat as a phone app would take it: under a memory ceiling, from a model inside the
// app's package, and carrying on from the state that the last launch saved.
//
//   c++ -std=c++20 examples/phone_chat.cc -I include -L build -lsedum -Wl,-rpath,build -o phone
//   request='{"messages": [{"role": "user", "content": "Hello!"}]}'
//   ./phone "$(./sedum pull smollm2:360m)" 0 chat.session "$request"
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <sedum/sedum.hpp>

int main(int argc, char** argv) try {
  if (argc != 5) {
    std::cerr << "usage: phone PACKAGE OFFSET SESSION REQUEST\n";
    return 2;
  }
  const char* saved = argv[3];
  const char* request = argv[4];

  // Weights that do not fit under the ceiling are read from the file as they are needed.
  sedum::set_memory_ceiling(std::uint64_t{150} << 20);

  // Android's AssetFileDescriptor gives the descriptor and the offset, and a `length` to add.
  const int package = open(argv[1], O_RDONLY);
  const sedum::Model model(sedum::FileRange{.descriptor = package, .offset = std::stoull(argv[2])});
  close(package);

  sedum::Session session(model);
  if (std::filesystem::exists(saved)) session.restore(saved);
  std::cerr << "restored " << session.length() << " tokens\n";

  // The reply is computed inside this loop, so an app runs it off the UI thread.
  for (const sedum::Event& event : session.generate(request)) {
    if (event.kind == sedum::EventKind::kText) std::cout << event.data << std::flush;
  }
  std::cout << '\n';

  // On going to the background, save the conversation and give back what memory can be spared.
  session.save(saved);
  sedum::trim_memory();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
