// Files, by UTF-8 path. Every error names the path and the system's reason.
#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "base/result.h"

namespace sedum {

// The error for the current errno: "cannot <action> <path>: <reason>".
Error system_error(std::string_view action, const std::string& path);

// Owns an open file descriptor.
class File {
 public:
  // Opens a regular file for reading.
  static Result<File> open(const std::string& path);

  // Its own descriptor for a regular file that the caller has open.
  static Result<File> duplicate(int descriptor, const std::string& name);

  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }

  Result<std::uint64_t> size() const;
  // As pread: how many bytes it read, or -1 with errno set.
  std::ptrdiff_t read_at(std::uint64_t offset, std::span<std::uint8_t> out) const;
  Status write_at(std::uint64_t offset, Bytes bytes);
  Status sync();

 private:
  int descriptor_;
  std::string path_;
};

// The whole file. One larger than `limit` bytes is refused.
Result<std::string> read_file(const std::string& path, std::uint64_t limit);

// A file that appears at its path whole or not at all. Until commit() succeeds, whatever was at
// the path stays, and nothing is left behind on failure.
class AtomicFile {
 public:
  static Result<AtomicFile> create(const std::string& path);

  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  Status write_at(std::uint64_t offset, Bytes bytes) { return file_.write_at(offset, bytes); }
  Status commit();

 private:
  AtomicFile(File file, std::string temporary)
      : file_(std::move(file)), temporary_(std::move(temporary)) {}

  File file_;              // Carries the final path, for messages.
  std::string temporary_;  // The file's present name; empty while it has none.
};

// Writes a whole file, as an AtomicFile.
Status replace_file(const std::string& path, Bytes content);

}  // namespace sedum
