#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <new>

#include "commands.h"
#include "output.h"

namespace {

// If a standard stream was closed, the next file to be opened would take its number and its output.
void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace sedum::cli;

  occupy_standard_streams();
  // A closed pipe and a file size limit then fail the write, which can be reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  try {
    run_command_line(argc, argv);
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const UsageError& error) {
    print_failure(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    print_note("sedum: out of memory\n");
    return 1;
  } catch (const std::exception& error) {
    print_failure(error.what());
    return 1;
  }
}
