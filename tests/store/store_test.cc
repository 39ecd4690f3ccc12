#include "store/store.h"

#include <filesystem>
#include <thread>

#include "store/fake_hub.h"

namespace sedum::store {
namespace {

using Names = std::vector<std::string>;

TEST_F(StoreTest, FetchesOnlyWhatConversionNeedsAndKeepsOnlyTheResult) {
  const std::string path = must(pull());
  EXPECT_EQ(read(path), "int4" + weights);
  EXPECT_EQ(converted.at(0), (Names{"config.json", "model.safetensors", "tokenizer.json"}));
  EXPECT_EQ(must(list_folder(std::filesystem::path(path).parent_path().string())),
            (Names{"int4.sedum", "source.json"}));
}

TEST_F(StoreTest, FindsAStoredModelWithoutTheNetworkInAnyCase) {
  const std::string path = must(pull());
  hub.requests.clear();
  EXPECT_EQ(must(pull("owner/MODEL")), path);
  EXPECT_TRUE(hub.requests.empty());
  EXPECT_EQ(converted.size(), 1);
}

TEST_F(StoreTest, OfflineServesWhatIsStoredAndAsksForNothing) {
  const std::string path = must(pull());
  hub.requests.clear();
  settings.offline = true;
  EXPECT_EQ(must(pull()), path);
  EXPECT_TRUE(fails_with(pull("a/b"), ErrorKind::kNotFound, "HF_HUB_OFFLINE"));
  EXPECT_TRUE(hub.requests.empty());
  EXPECT_EQ(entries(), 1);
}

TEST_F(StoreTest, ASecondPrecisionComesFromTheSameCommit) {
  must(pull());
  const std::string first = std::exchange(hub.commit, std::string(40, 'b'));
  hub.requests.clear();
  EXPECT_EQ(read(must(pull(kName, "int8"))), "int8" + weights);
  for (const HttpRequest& request : hub.requests) {
    EXPECT_NE(request.url.find(first), std::string::npos) << request.url;
  }
}

TEST_F(StoreTest, AnUnsupportedModelIsRefusedBeforeItsWeightsAreFetched) {
  converter.check = [](const std::string& folder, const ConvertOptions&) -> Status {
    return fail(ErrorKind::kUnsupported, "{}/config.json: unknown family", folder);
  };
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kUnsupported, "Owner/Model/config.json: unknown"));
  EXPECT_TRUE(hub.ranges_of("model.safetensors").empty());
  EXPECT_EQ(entries(), 0);
}

TEST_F(StoreTest, AFullDiskDuringConversionDoesNotCostTheDownload) {
  const auto working = std::exchange(converter.convert, [](auto&, auto&, auto&) -> Status {
    return fail(ErrorKind::kIo, "no space");
  });
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kIo, "no space"));
  converter.convert = working;
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(hub.ranges_of("model.safetensors").size(), 1);
}

TEST_F(StoreTest, FetchesTheShardsThatTheIndexNames) {
  hub.files.erase("model.safetensors");
  hub.files["one.safetensors"] = "1";
  hub.files["two.safetensors"] = "2";
  hub.files["consolidated.safetensors"] = "unused";
  hub.files["model.safetensors.index.json"] =
      R"({"weight_map": {"a": "one.safetensors", "b": "two.safetensors", "c": "one.safetensors"}})";
  EXPECT_EQ(read(must(pull())), "int412");
}

TEST_F(StoreTest, AShardCannotBeNamedOutsideTheDownload) {
  hub.files.erase("model.safetensors");
  hub.files["../x.safetensors"] = "1";
  hub.files["model.safetensors.index.json"] = R"({"weight_map": {"a": "../x.safetensors"}})";
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kUnsupported, "not a file beside it"));
  EXPECT_TRUE(hub.ranges_of("x.safetensors").empty());
}

TEST_F(StoreTest, ARepositoryWithoutSafetensorsIsRefused) {
  hub.files.erase("model.safetensors");
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kUnsupported, "has weights for ONNX"));
  hub.tamper_with(hub.commit, [](Served& served) {
    served.body = R"([{"type": "file", "path": "config.json", "size": 2}])";
  });
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kUnsupported, "has no model.safetensors"));
  EXPECT_EQ(entries(), 0);
}

TEST_F(StoreTest, APublishedModelFileIsVerifiedAndNotConverted) {
  hub.files["small/m.sedum"] = "ready";
  const auto accept = std::exchange(converter.verify, [](auto&, auto&) -> Status {
    return fail(ErrorKind::kCorrupt, "bad tensor");
  });
  EXPECT_TRUE(fails_with(pull("a/b/small/m.sedum"), ErrorKind::kCorrupt, "bad tensor"));
  EXPECT_EQ(entries(), 0);

  converter.verify = accept;
  EXPECT_EQ(read(must(pull("a/b/small/m.sedum"))), "ready");
  EXPECT_TRUE(converted.empty());
  EXPECT_TRUE(fails_with(pull("a/b/other.sedum"), ErrorKind::kNotFound, "no file other.sedum"));
}

TEST_F(StoreTest, AFolderIsConvertedOnceAndAgainWhenItChanges) {
  const TemporaryFolder folder;
  folder.write("config.json", "{}");
  const std::string file = folder.write("model.safetensors", "old");
  const std::string first = must(pull(folder.path()));
  folder.write("notes.txt", "no part of the model");
  EXPECT_EQ(must(pull(folder / "./")), first);
  EXPECT_EQ(converted.size(), 1);

  const auto later = std::filesystem::last_write_time(file) + std::chrono::seconds(1);
  std::filesystem::last_write_time(folder.write("model.safetensors", "new"), later);
  EXPECT_EQ(read(must(pull(folder.path()))), "int4new");
  EXPECT_EQ(must(store().list()).size(), 1);
}

TEST_F(StoreTest, OnlyTheFoldersThatModulesJsonNamesArePartOfACheckpoint) {
  const TemporaryFolder folder;
  folder.write("config.json", "{}");
  folder.write("modules.json", R"([{"type": "models.Transformer", "path": ""},
                                   {"type": "models.Pooling", "path": "pooling"}])");
  folder.write("pooling/config.json", "{}");
  const std::string first = must(pull(folder.path()));
  folder.write("2026-run/log.json", "[]");
  EXPECT_EQ(must(pull(folder.path())), first);
  folder.write("pooling/config.json", R"({"pooling_mode": "cls"})");
  EXPECT_NE(must(pull(folder.path())), first);
}

TEST_F(StoreTest, AModelIsReadWholeOnlyOnceAfterEachChange) {
  int checks = 0;
  converter.verify = [&](auto&, auto&) {
    ++checks;
    return Status();
  };
  const std::string path = must(pull());
  must(pull());
  EXPECT_EQ(checks, 0);

  must(replace_file(path, bytes_of(read(path))));
  must(pull());
  must(pull());
  must(pull(path));
  EXPECT_EQ(checks, 1);
}

TEST_F(StoreTest, AModelFileNeedsNoStoreFolder) {
  const std::string path = home.write("m.sedum", "model");
  settings.folder = "";
  EXPECT_EQ(must(pull(path)), path);
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kInvalidArgument, "SEDUM_HOME"));
}

TEST_F(StoreTest, NamesThatAreNoModelAreRefusedWithoutARequest) {
  for (const char* name : {"", "word", "a/", "/no/such", "a/../b", "../a/b.sedum", "a/b/../c.sedum",
                           "a/b?c", "a/b c", "a/b/c", "a/b.sedum"}) {
    EXPECT_TRUE(fails_with(pull(name), ErrorKind::kNotFound, "no model at")) << name;
  }
  EXPECT_TRUE(fails_with(pull(home.path()), ErrorKind::kNotFound, "no config.json"));
  EXPECT_TRUE(fails_with(pull(home.write("model.safetensors", "")), ErrorKind::kInvalidArgument,
                         "give the folder"));
  EXPECT_TRUE(hub.requests.empty());
}

TEST_F(StoreTest, ConcurrentPullsShareOneDownload) {
  const auto pull_model = [&] { EXPECT_EQ(read(must(pull())), "int4" + weights); };
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(pull_model);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(hub.ranges_of("model.safetensors").size(), 1);
  EXPECT_EQ(converted.size(), 1);
}

TEST_F(StoreTest, AModelBeingPulledCanBeWaitedForButNotRemoved) {
  converter.check = [&](const std::string&, const ConvertOptions&) {
    EXPECT_TRUE(fails_with(store().remove(kName, ""), ErrorKind::kBusy, "being pulled"));
    const Progress give_up = [](auto stage, auto...) { return stage != "wait"; };
    EXPECT_TRUE(fails_with(store().pull(kName, {.progress = give_up}), ErrorKind::kCancelled, ""));
    return Status();
  };
  EXPECT_EQ(read(must(pull())), "int4" + weights);
}

TEST_F(StoreTest, RemovesOnePrecisionOrAll) {
  for (const char* quant : {"int4", "int8", "f32"}) must(pull(kName, quant));
  must(store().remove(kName, "int8"));
  EXPECT_TRUE(
      fails_with(store().remove(kName, "int8"), ErrorKind::kNotFound, "not stored at int8"));

  const std::vector<StoredModel> models = must(store().list());
  ASSERT_EQ(models.size(), 2);
  EXPECT_EQ(models[1].name, kName);
  EXPECT_EQ(models[1].quant, "int4");
  EXPECT_EQ(models[1].bytes, read(models[1].path).size());

  must(store().remove("owner/model", ""));
  EXPECT_EQ(entries(), 0);
}

TEST_F(StoreTest, AnUnfinishedDownloadIsListedAndRemoved) {
  EXPECT_FALSE(pull_until(300).ok());
  const StoredModel unfinished = must(store().list()).at(0);
  EXPECT_EQ(unfinished.quant, "");
  EXPECT_GE(unfinished.bytes, 300);
  must(store().remove(kName, ""));
  EXPECT_EQ(entries(), 0);
}

TEST_F(StoreTest, AnEntryWithADamagedRecordIsRemovedByEitherName) {
  for (const bool by_listed_name : {false, true}) {
    const std::filesystem::path path = must(pull());
    std::filesystem::resize_file(path.parent_path() / "source.json", 5);
    must(store().remove(by_listed_name ? must(store().list()).at(0).name : kName, ""));
    EXPECT_EQ(entries(), 0);
  }
}

TEST_F(StoreTest, TheModelOfAFolderThatIsGoneIsRemoved) {
  home.write("checkpoint/config.json", "{}");
  must(pull(home / "checkpoint"));
  must(remove_tree(home / "checkpoint"));
  must(store().remove(home / "checkpoint/", ""));
  EXPECT_EQ(entries(), 0);
}

TEST_F(StoreTest, RemovingNeverLeavesTheStore) {
  must(pull());
  const std::string kept = home.write("kept/m.sedum", "mine");
  for (const std::string& name : Names{"..", ".", "../kept", home / "kept", kept}) {
    EXPECT_TRUE(fails_with(store().remove(name, ""), ErrorKind::kNotFound, "not in the store"));
  }
  EXPECT_FALSE(store().remove(kName, "../../kept/m").ok());
  EXPECT_EQ(read(kept), "mine");
}

}  // namespace
}  // namespace sedum::store
