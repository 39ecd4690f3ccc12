#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "retrieval/bag_of_words.h"
#include "retrieval/ground.h"
#include "support/testing.h"

namespace sedum::retrieval {
namespace {

using Scores = std::map<std::string, double>;  // By a passage's source and text.

// A copy of what an index should hold, searched by the definitions.
class BruteForce {
 public:
  explicit BruteForce(std::size_t dimensions) : dimensions_(dimensions) {}

  void add(const std::string& source, const std::string& text) {
    documents_[source] = must(cut_into_passages(text, Format::kText, word_encoder().room));
  }
  bool remove(const std::string& source) { return documents_.erase(source) > 0; }

  Scores cosines(const std::string& query) const {
    const std::vector<float> wanted = bag_of_words(query, dimensions_);
    Scores scores;
    for (const auto& [key, text] : passages()) {
      const std::vector<float> vector = bag_of_words(text, dimensions_);
      scores[key] = std::inner_product(vector.begin(), vector.end(), wanted.begin(), 0.0);
    }
    return scores;
  }

  // With the sum of the terms' weights.
  std::pair<Scores, double> bm25(const std::string& query) const {
    std::map<std::string, std::vector<std::string>> words;
    double total = 0;
    for (const auto& [key, text] : passages()) total += (words[key] = words_of(text)).size();
    const double count = words.size();
    const std::vector<std::string> terms = words_of(query);
    Scores scores;
    double ideal = 0;
    for (const std::string& term : std::set(terms.begin(), terms.end())) {
      Scores repeats;
      for (const auto& [key, own] : words) {
        if (const auto found = std::ranges::count(own, term)) repeats[key] = found;
      }
      const double weight = std::log(1 + (count - repeats.size() + 0.5) / (repeats.size() + 0.5));
      ideal += weight;
      for (const auto& [key, found] : repeats) {
        const double length = words[key].size() / (total / count);
        scores[key] += weight * found * 2.2 / (found + 1.2 * (0.25 + 0.75 * length));
      }
    }
    return {scores, ideal};
  }

  Scores hybrid(const std::string& query) const {
    Scores scores = cosines(query);
    auto [keywords, ideal] = bm25(query);
    double mean = 0;
    for (const auto& [key, cosine] : scores) mean += cosine / scores.size();
    for (auto& [key, score] : scores)
      score = ((score - mean) / (1 - mean) + keywords[key] / ideal) / 2;
    return scores;
  }

 private:
  std::map<std::string, std::string> passages() const {
    std::map<std::string, std::string> all;
    for (const auto& [source, own] : documents_) {
      for (const Passage& passage : own) all[source + passage.text] = passage.text;
    }
    return all;
  }

  std::size_t dimensions_;
  std::map<std::string, std::vector<Passage>> documents_;
};

void expect_best_of(Scores expected, const std::vector<Hit>& hits, std::size_t limit,
                    double tolerance) {
  ASSERT_EQ(hits.size(), std::min(limit, expected.size()));
  EXPECT_TRUE(std::ranges::is_sorted(hits, std::greater(), &Hit::score));
  for (const Hit& hit : hits) {
    const auto found = expected.extract(hit.source + hit.passage.text);
    ASSERT_TRUE(found) << hit.passage.text;
    EXPECT_NEAR(hit.score, found.mapped(), tolerance);
  }
  for (const auto& [key, score] : expected) EXPECT_LE(score, hits.back().score + tolerance);
}

class Search : public testing::Test {
 protected:
  std::string best(std::string_view query) {
    const std::vector<Hit> hits = must(index->search(query, {.mode = "keywords"}));
    return hits.empty() ? "" : hits[0].source;
  }

  TemporaryFolder folder;
  std::shared_ptr<Index> index =
      must(Index::open(folder.path(), {.encoder = word_encoder(), .creates = true}));
};

TEST_F(Search, EqualsBruteForceThroughAnyChanges) {
  // Both vectors are rounded to 1/254 of peaks near 0.3: errors near 0.001 in a cosine.
  constexpr double kRounding = 0.006;
  for (const std::size_t dimensions : {72, 128}) {
    const IndexOptions options{.encoder = word_encoder(dimensions), .creates = true};
    const auto writer = must(Index::open(folder / std::to_string(dimensions), options));
    const auto reader = must(Index::open(folder / std::to_string(dimensions), options));
    BruteForce expected(dimensions);
    std::mt19937 random(dimensions);
    for (int step = 1; step <= 90; ++step) {
      const std::string source = formatted("note {}:", random() % 25);
      if (random() % 4 == 0) {
        ASSERT_EQ(writer->remove(source).ok(), expected.remove(source));
      } else {
        const std::string text = random_words(random, random() % 300);
        must(writer->add_text(source, text));
        expected.add(source, text);
      }
      if (step % 15 != 0) continue;
      const std::string query = random_words(random, 1 + random() % 6);
      const std::size_t limit = step % 30 == 0 ? 10'000 : 7;
      const auto search = [&](const char* mode) {
        return must(reader->search(query, {limit, mode}));
      };
      expect_best_of(expected.cosines(query), search("vectors"), limit, kRounding);
      expect_best_of(expected.bm25(query).first, search("keywords"), limit, 1e-4);
      expect_best_of(expected.hybrid(query), search("hybrid"), limit, kRounding);
    }
  }
}

TEST_F(Search, LeavesOutTheCommonestTermsOnceItHasReadEnough) {
  for (const char* text : {"the owl", "the cat", "the cat sat", "the the end"}) {
    must(index->add_text(text, text));
  }
  const auto database = must(open_database(folder.path(), nullptr));
  const auto matches = [&](const std::vector<std::string>& terms, const KeywordOptions& options) {
    const KeywordScores found = must(score_keywords(*database, terms, 4, options));
    return std::ranges::count_if(found.scores, [](float score) { return score > 0; });
  };
  EXPECT_EQ(matches({"the", "cat", "owl"}, {.budget = 7}), 4);
  EXPECT_EQ(matches({"the", "cat", "owl"}, {.budget = 6}), 3);
  EXPECT_EQ(matches({"the", "cat", "owl"}, {.budget = 2}), 1);
  EXPECT_EQ(matches({"the"}, {.budget = 2}), 0);
  EXPECT_EQ(matches({"the"}, {.budget = 2, .always_read_rarest = true}), 4);
}

TEST_F(Search, MatchesWordsAsPeopleWriteThem) {
  must(index->add_text("english", "She was RUNNING to the Café, with part XJ-4471."));
  must(index->add_text("chinese", "我们在北京大学养了一只猫。"));
  must(index->add_text("scrambled", "京剧在东北很大，学的人多。"));
  must(index->add_text("hindi", "यह किताब है"));
  must(index->add_text("guide.md", "# Zebra\n\n" + std::string(400, 'x') + "\n\nstripes"));
  for (const char* query : {"runs", "cafe", "xj-4471"}) EXPECT_EQ(best(query), "english");
  for (const char* query : {"北京", "猫", "PKU北京大学"}) EXPECT_EQ(best(query), "chinese");
  must(index->add_text("marked",
                       "⚠️Warning 🧪testing Acme™ καφές كَتَبَ שָׁלוֹם ёлка ﬁnance ＡＢＣ１２３ 한국"));
  for (const char* query : {"warning", "testing", "acme", "ΚΑΦΕΣ", "كتب", "שלום", "елка", "finance",
                            "abc123", "\u1112\u1161\u11AB"})
    EXPECT_EQ(best(query), "marked") << query;
  EXPECT_EQ(best("किताब"), "hindi");
  EXPECT_EQ(best("कातिब"), "");
  EXPECT_EQ(must(index->search("zebra", {.mode = "keywords"})).size(), 2);
}

TEST_F(Search, TakesAQueryAsText) {
  must(index->add_text("a", "the owl is near"));
  for (const char* query :
       {"\"owl", "NOT owl", "owl AND (", "x:owl*", "-owl ^", "NEAR(", "'owl;--"}) {
    EXPECT_EQ(best(query), "a") << query;
  }
  EXPECT_EQ(best("*"), "");
  EXPECT_EQ(must(index->search("?!")).size(), 1);
  constexpr ErrorKind kInvalid = ErrorKind::kInvalidArgument;
  EXPECT_TRUE(fails_with(index->search(" \n"), kInvalid, "empty"));
  EXPECT_TRUE(fails_with(index->search("\xFF"), kInvalid, "UTF-8"));
  EXPECT_TRUE(fails_with(index->search(std::string(20'000, 'a')), kInvalid, "limit"));
  EXPECT_TRUE(fails_with(index->search("a", {.mode = "fuzzy"}), kInvalid, "`fuzzy`"));
}

TEST_F(Search, GroundsOnlyTheLastQuestion) {
  must(index->add_text("/home/ann/birds.md", "# Owls\nAn owl hunts at night"));
  must(index->add_text("fish", "A pike hunts by day"));
  Json request = Json::parse(R"({"max_tokens": 9, "messages": [
      {"role": "system", "content": "Be brief"}, {"role": "user", "content": "A pike"},
      {"role": "assistant", "content": "Yes"},
      {"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "An owl"}]}]})");
  Json grounded = must(ground(*index, request.dump(), {}));
  EXPECT_EQ(grounded["sources"], describe_hits(must(index->search("An owl"))));

  Json& question = grounded["request"]["messages"][3]["content"][1]["text"];
  const std::string text = std::exchange(question, "An owl");
  EXPECT_TRUE(text.starts_with("[1] birds.md: Owls\n# Owls\nAn owl hunts at night\n\n[2] fish\n"));
  EXPECT_TRUE(text.ends_with("An owl"));
  Json marked = request;
  marked["private"] = marked["messages"][3]["private"] = true;
  EXPECT_EQ(grounded["request"], marked);

  request["private"] = false;
  EXPECT_EQ(must(ground(*index, request.dump(), {}))["request"]["private"], true);
  EXPECT_EQ(must(ground(*index, request.dump(), {.may_share = true}))["request"]["private"], false);
  for (const char* wrong : {"[]", R"({"prompt": "a"})", R"({"messages": [1, {"role": "user"}]})",
                            R"({"messages": [{"role": "user", "content": 3}]})"}) {
    EXPECT_TRUE(fails_with(ground(*index, wrong, {}), ErrorKind::kInvalidArgument, "request"));
  }
}

}  // namespace
}  // namespace sedum::retrieval
