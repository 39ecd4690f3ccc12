#include "platform/file.h"

#include <sys/resource.h>

#include <csignal>

#include "platform/mapping.h"
#include "support/testing.h"

namespace sedum {
namespace {

TEST(AtomicFile, KeepsTheOldContentUntilItIsCommitted) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  AtomicFile file = must(AtomicFile::create(path));
  must(file.write_at(0, bytes_of("newer")));
  EXPECT_EQ(must(read_file(path, 100)), "old");
  must(file.commit());
  EXPECT_EQ(must(read_file(path, 100)), "newer");
  EXPECT_EQ(folder.entries(), 1U);
}

TEST(AtomicFile, LeavesNothingBehindWhenAWriteFails) {
  const TemporaryFolder folder;
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{.rlim_cur = 4, .rlim_max = before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  {
    AtomicFile file = must(AtomicFile::create(folder / "file"));
    setrlimit(RLIMIT_FSIZE, &small);
    const Status written = file.write_at(0, bytes_of("too long"));
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_TRUE(fails_with(written, ErrorKind::kIo, folder / "file"));
  }
  EXPECT_EQ(folder.entries(), 0U);
}

TEST(ReadFile, NamesWhatIsWrong) {
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with(read_file(folder / "absent", 9), ErrorKind::kNotFound, "absent"));
  EXPECT_TRUE(fails_with(read_file(folder.path(), 9), ErrorKind::kInvalidArgument, "regular"));
  EXPECT_TRUE(fails_with(read_file(folder.write("a", "1234"), 3), ErrorKind::kUnsupported, "3"));
}

TEST(Mapping, ShowsARangeAtAnyOffsetAndRefusesOnePastTheEnd) {
  const TemporaryFolder folder;
  const File file = must(File::open(folder.write("a", std::string(4100, '.') + "inside...")));
  const Mapping mapping = must(Mapping::of_range(file.descriptor(), 4100, 6, "a"));
  EXPECT_EQ(text_of(mapping.bytes()), "inside");
  EXPECT_TRUE(fails_with(Mapping::of_range(file.descriptor(), 4100, 10, "a"),
                         ErrorKind::kInvalidArgument, "too few"));
}

}  // namespace
}  // namespace sedum
