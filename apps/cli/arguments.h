#pragma once

namespace sedum::cli {

// Runs the command that the arguments name, or prints the help that they ask for.
void run_command_line(int argc, char** argv);

}  // namespace sedum::cli
