// Scripted models, read through a constraint and into a reply's events.
#include "constraints/constraint.h"

#include "chat/openai.h"
#include "chat/reply_output.h"
#include "support/system.h"
#include "text/seeded.h"
#include "text/tiny_tokenizer.h"

namespace sedum {
namespace {

const Json& tools() {
  static const Json kTools = Json::parse(R"([
    {"name": "note", "parameters": {"type": "object", "required": ["text"], "properties": {
      "text": {"type": "string"}, "count": {"type": "integer", "minimum": 10},
      "tag": {"type": ["string", "null"]}, "urgent": {"type": "boolean"}, "extra": {}}}},
    {"name": "note_all"},
    {"name": "sign", "parameters": {"required": ["name"], "properties": {
      "name": {"type": "string", "minLength": 3}}}}])");
  return kTools;
}

const CallSyntax& syntax_named(std::string_view name) {
  const auto found = std::ranges::find(native_syntaxes(), name, &CallSyntax::name);
  return found == native_syntaxes().end() ? plain_syntax() : *found;
}

const TinyTokenizer& tokenizer() {
  static const TinyTokenizer kTokenizer([] {
    Json file = byte_level_file();
    add_token(file, "<tool_call>");
    for (const char* marker : {"<|tool_call>", "<tool_call|>", "<|\"|>", "<|tool_response>"}) {
      add_token(file, marker, {{"special", true}});
    }
    add_word(file, "!<tool_call>x");
    add_word(file, to_byte_level("!<tool_call>\n"));
    return file;
  }());
  return kTokenizer;
}

struct Setting {
  std::string syntax = "hermes";
  Json choice;
  Json format;
  bool several = true;
  bool starts_in_reasoning = false;
  std::vector<std::string> stop;
};

class Script {
 public:
  explicit Script(const Setting& setting)
      : stream_{.stop = setting.stop,
                .reasoning_open = "<think>",
                .reasoning_close = "</think>",
                .starts_in_reasoning = setting.starts_in_reasoning},
        output_({.stream = stream_, .may_call = setting.choice != "none"}) {
    const AnswerSpec spec = must(read_answer_spec({{"response_format", setting.format},
                                                   {"tools", tools()},
                                                   {"tool_choice", setting.choice},
                                                   {"parallel_tool_calls", setting.several}}));
    Rules rules = must(compile_rules(spec, &syntax_named(setting.syntax)));
    constraint_ = must(Constraint::create(std::move(rules), *tokenizer(), stream_, {{&stop_, 1}}));
  }

  Constraint* operator->() { return constraint_.get(); }
  bool may_stop() { return constraint_->allows(stop_); }

  bool take(Token token) {
    if (!constraint_->allows(token)) return false;
    std::vector<AnswerPart> parts;
    must(constraint_->take(token, parts));
    for (const AnswerPart& part : parts) output_.add(part);
    return true;
  }

  // Whether all of it was allowed.
  bool say(std::string_view text) {
    return std::ranges::all_of(must(tokenizer()->encode(text)),
                               [&](Token token) { return take(token); });
  }
  bool spell(std::string_view text) {
    return std::ranges::all_of(text,
                               [&](char byte) { return take(static_cast<std::uint8_t>(byte)); });
  }

  // The calls as [name, arguments], once their streamed pieces are seen to agree.
  Json finish() {
    std::vector<AnswerPart> parts;
    constraint_->finish(parts);
    for (const AnswerPart& part : parts) output_.add(part);
    const Answer answer = output_.finish();
    std::map<std::size_t, std::string> streamed;
    for (const Event& event : output_.events()) {
      if (const auto* delta = unboxed<ToolCallDelta>(event))
        streamed[delta->index] += delta->arguments;
    }
    Json calls = Json::array();
    for (const Answer::Call& call : answer.calls) {
      EXPECT_EQ(Json::parse(streamed[calls.size()]), call.parsed_arguments());
      calls.push_back(Json::array({call.name, call.parsed_arguments()}));
    }
    return {{"text", answer.text}, {"reasoning", answer.reasoning}, {"tool_calls", calls}};
  }

 private:
  Token stop_ = tokenizer().ids({"<|end|>"})[0];
  OutputStream::Options stream_;
  ReplyOutput output_;
  std::unique_ptr<Constraint> constraint_;
};

// It reads the same in the tokenizer's own tokens as a byte at a time.
Json reply_to(const Setting& setting, std::string_view text) {
  Script whole(setting);
  Script bytes(setting);
  EXPECT_TRUE(whole.say(text) && whole.may_stop()) << text;
  EXPECT_TRUE(bytes.spell(text) && bytes.may_stop()) << text;
  const Json done = whole.finish();
  EXPECT_EQ(done, bytes.finish());
  return done;
}

void expect_calls(const std::string& syntax, std::string_view text, std::string_view calls) {
  EXPECT_EQ(reply_to({.syntax = syntax}, text)["tool_calls"], Json::parse(calls)) << text;
}

TEST(ToolCalls, AreReadInEachFamilysSyntax) {
  constexpr std::string_view kCalls =
      R"([["note", {"text": "é \"a\"", "urgent": true}], ["note_all", {}]])";
  expect_calls("hermes",
               "<tool_call>\n{\"name\": \"note\", \"arguments\": {\"text\": \"é \\\"a\\\"\", "
               "\"urgent\": true}}\n</tool_call>\n<tool_call>\n{\"name\": \"note_all\", "
               "\"arguments\": {}}\n</tool_call>",
               kCalls);
  expect_calls("tags",
               "<tool_call>\n<function=note>\n<parameter=text>\né \"a\"\n</parameter>\n"
               "<parameter=urgent>\nTrue\n</parameter>\n</function>\n</tool_call>\n"
               "<tool_call>\n<function=note_all>\n</function>\n</tool_call>",
               kCalls);
  expect_calls(
      "python",
      R"(<|tool_call_start|>[note(text='é "a"', urgent=True), note_all()]<|tool_call_end|>)",
      kCalls);
  expect_calls("gemma",
               R"(<|tool_call>call:note{text:<|"|>é "a"<|"|>,urgent:true}<tool_call|>)"
               "<|tool_call>call:note_all{}<tool_call|>",
               kCalls);
  expect_calls(
      "plain",
      R"(<tool_call>[{"name": "note", "arguments": {"text": "\u00e9 \"a\"", "urgent": true}}, )"
      R"({"name": "note_all", "arguments": {}}]</tool_call>)",
      kCalls);
  expect_calls("mistral",
               R"([TOOL_CALLS]note[ARGS]{"text": "é \"a\"", "urgent": true})"
               "[TOOL_CALLS]note_all[ARGS]{}",
               kCalls);
  for (const std::string open : {"<|tool_call|>", "<tool_call>"}) {
    expect_calls("granite",
                 open + R"([{"name": "note", "arguments": {"text": "é \"a\"", "urgent": true}}, )"
                        R"({"name": "note_all", "arguments": {}}])",
                 kCalls);
  }
  expect_calls("plain", "<tool_call>[]</tool_call>None fits.", "[]");
  expect_calls("llama", R"({"name": "note_all", "parameters": {}})", R"([["note_all", {}]])");
  expect_calls("llama", R"(Like {"name": "Ann"})", "[]");
}

TEST(ToolCalls, TagsTakeTheirTypesFromTheSchemaAndKeepStringsAsTheyAre) {
  const auto expect_arguments = [](const std::string& tags, const std::string& arguments) {
    expect_calls("tags", "<tool_call>\n<function=note>\n" + tags + "</function>\n</tool_call>",
                 R"([["note", )" + arguments + "]]");
  };
  expect_arguments("<parameter=text>\n007\n</parameter>\n", R"({"text": "007"})");
  expect_arguments("<parameter=text>\n  a\\n\n</b>\n\n</parameter>\n",
                   R"({"text": "  a\\n\n</b>\n"})");
  expect_arguments(
      "<parameter=text>\nNone</parameter>\n<parameter=count>\n12</parameter>\n"
      "<parameter=tag>\nNone\n</parameter>\n<parameter=extra>\n[1, \"x\"]\n</parameter>\n",
      R"({"text": "None", "count": 12, "tag": null, "extra": [1, "x"]})");
  expect_arguments("<parameter=text>\n\n</parameter>\n<parameter=tag>\nNone yet\n</parameter>\n",
                   R"({"text": "", "tag": "None yet"})");
}

TEST(ToolCalls, PythonKeepsAnEscapeThatItDoesNotKnow) {
  expect_calls("python", R"(<|tool_call_start|>[note(text='\d\'\n\x41\\')]<|tool_call_end|>)",
               R"([["note", {"text": "\\d'\nA\\"}]])");
}

Json random_value(std::mt19937& random, int depth) {
  const std::vector<Json> leaves{nullptr,    true,           -3,     2.5e-7,   "",
                                 "a'b\"c\\", "\n\t\x01\x7F", "<|\"", "模型🚀", "}]), "};
  const auto kind = random() % 4;
  if (depth == 0 || kind < 2) return leaves[random() % leaves.size()];
  Json value = kind == 2 ? Json::array() : Json::object();
  for (auto count = random() % 4; count > 0; --count) {
    Json& item = kind == 2 ? value.emplace_back() : value[formatted("k {}", count)];
    item = random_value(random, depth - 1);
  }
  return value;
}

TEST(ToolCalls, WhatIsWrittenIsReadBack) {
  std::mt19937 random = seeded(8);
  for (const char* name :
       {"hermes", "tags", "python", "gemma", "llama", "mistral", "granite", "plain"}) {
    for (int round = 0; round < 25; ++round) {
      const Json extra = Json::array({random_value(random, 3)});
      const Json text = dump_json(random_value(random, 1));
      const Json arguments = syntax_named(name).notation.is_sorted
                                 ? Json{{"extra", extra}, {"text", text}}
                                 : Json{{"text", text}, {"extra", extra}};
      if (dump_json(arguments).find("<|\\\"|>") != std::string::npos) continue;
      const ToolCall call{.name = "note", .arguments = share(arguments)};
      expect_calls(name, write_calls(syntax_named(name), {&call, 1}),
                   dump_json(Json::array({Json::array({"note", arguments})})));
    }
  }
}

TEST(ToolCalls, WhatBreaksTheSchemaIsRefusedWhereItStarts) {
  const auto refuses = [](const char* syntax, std::string_view start, std::string_view next) {
    Script script({.syntax = syntax});
    return script.spell(start) && !script.may_stop() && !script.spell(next);
  };
  EXPECT_TRUE(refuses("hermes", "<tool_call>\n{\"name\": \"no", "p"));
  EXPECT_TRUE(refuses("python", "<|tool_call_start|>[note(", ")"));
  EXPECT_TRUE(refuses("gemma", "<|tool_call>call:note{extra:{a:1,", "}"));
  EXPECT_TRUE(refuses("python", "<|tool_call_start|>[note(text='', ", "z"));
  EXPECT_TRUE(refuses("python", "<|tool_call_start|>[sign(name='ab", "'"));
  EXPECT_TRUE(refuses("gemma", "<|tool_call>call:sign{name:<|\"|>a<|\"|", ">"));
  EXPECT_TRUE(refuses(
      "tags",
      "<tool_call>\n<function=note>\n<parameter=text>\na\n</parameter>\n<parameter=count>\n9",
      "\n"));
}

TEST(ToolCalls, ATokenMaySpanTheMarkerOnlyIfWhatFollowsFits) {
  Script script({});
  EXPECT_FALSE(script.take(tokenizer().ids({"!<tool_call>x"})[0]));
  EXPECT_TRUE(script.take(tokenizer().ids({to_byte_level("!<tool_call>\n")})[0]));
  EXPECT_TRUE(script.say("{\"name\": \"note_all\", \"arguments\": {}}\n</tool_call>"));
  EXPECT_EQ(script.finish()["text"], "!");
}

TEST(ToolCalls, OneThatIsOnlyThoughtOfIsNoCall) {
  const std::string call = "<tool_call>\n{\"name\": \"note_all\", \"arguments\": {}}\n</tool_call>";
  EXPECT_EQ(
      reply_to({}, "<think>\n" + call + "\n</think>\n\nNo <tool> fits. "),
      (Json{{"text", "No <tool> fits. "}, {"reasoning", call}, {"tool_calls", Json::array()}}));
  const Json done = reply_to({.starts_in_reasoning = true, .stop = {"So.x", "name"}},
                             "Hm.</think>So.\n\n" + call);
  EXPECT_EQ(done["reasoning"], "Hm.");
  EXPECT_EQ(done["text"], "So.");
  EXPECT_EQ(done["tool_calls"].size(), 1);
}

TEST(ToolCalls, InlineCodeQuotesAMarkerButACodeBlockCanHoldACall) {
  const std::string call = "<tool_call>\n{\"name\": \"note_all\", \"arguments\": {}}\n</tool_call>";
  const std::string quote = "Calls start with `<tool_call>`, or ``a ` <tool_call>``.";
  EXPECT_EQ(reply_to({}, quote)["text"], quote);
  for (const std::string& before : {quote, std::string("```xml\n"), std::string("Don`t wait.\n")})
    EXPECT_EQ(reply_to({}, before + call)["tool_calls"].size(), 1) << before;
}

TEST(ToolCalls, OneThatIsCutOffIsLeftOut) {
  Script script({.syntax = "python"});
  EXPECT_TRUE(script.say("<|tool_call_start|>[note_all(), note(text='a"));
  EXPECT_EQ(script.finish()["tool_calls"], Json::parse(R"([["note_all", {}]])"));

  Script marker({});
  EXPECT_TRUE(marker.spell("See <tool_"));
  EXPECT_EQ(marker.finish()["text"], "See <tool_");
}

TEST(ToolCalls, TheStartThatTwoMarkersShareIsNotForcedInPieces) {
  // Both "<think>" and "<tool_call>" may come first.
  Script script({.choice = "required"});
  EXPECT_EQ(script->forced(), std::nullopt);
  EXPECT_TRUE(script.take(tokenizer().ids({"<tool_call>"})[0]));
}

TEST(ToolCalls, FollowTheChoice) {
  const Json named = Json::parse(R"({"type": "function", "function": {"name": "note_all"}})");
  EXPECT_FALSE(Script({.choice = "required"}).may_stop());
  EXPECT_FALSE(Script({.choice = "required"}).spell("H"));
  EXPECT_FALSE(Script({.choice = named}).say("<tool_call>\n{\"name\": \"s"));
  for (const Setting& setting :
       {Setting{.syntax = "gemma", .choice = named}, Setting{.syntax = "gemma", .several = false},
        Setting{.syntax = "gemma"}}) {
    Script script(setting);
    EXPECT_TRUE(script.say("<|tool_call>call:note_all{}<tool_call|>"));
    EXPECT_EQ(script->is_over(), !setting.several || !setting.choice.is_null());
    EXPECT_TRUE(script.say("<|tool_response>") && script->is_over());
  }
}

TEST(Formats, StartAfterTheReasoningAndKeepTheDeclaredOrder) {
  const Setting setting{.format = Json::parse(R"({"type": "json_schema", "json_schema": {"schema": {
      "type": "object", "required": ["answer", "why"], "additionalProperties": false,
      "properties": {"why": {"type": "string", "maxLength": 10000}, "answer": {"pattern": "\\d+"}}}}})"),
                        .starts_in_reasoning = true};
  const std::string answer = R"({"why": "<tool_call>", "answer": "a1"})";
  EXPECT_EQ(reply_to(setting, "Not JSON.\n</think>\n\n" + answer)["text"], answer);
  EXPECT_FALSE(Script(setting).may_stop());
  EXPECT_FALSE(Script(setting).say("</think>{\"a"));
  EXPECT_FALSE(Script(setting).say("</think>\n\n\n"));
  EXPECT_FALSE(Script(setting).say("</think>{\n"));
  // With tools, a call may take the answer's place.
  EXPECT_TRUE(Script(setting).say("</think><tool_call>\n"));
}

TEST(Formats, AnEscapeCannotDisguiseAKey) {
  const Setting setting{.choice = "none", .format = Json::parse(R"({"type": "json_schema",
      "json_schema": {"schema": {"properties": {"é": {"type": "null"}},
                                 "additionalProperties": true}}})")};
  EXPECT_TRUE(Script(setting).spell(R"({"é": null, "u\\u": ["\u00e9", {"a": "\u00e9"}], "\n)"));
  EXPECT_FALSE(Script(setting).spell(R"({"\u)"));
  EXPECT_FALSE(Script(setting).spell(R"({"a": [{"b": "}"}], "\u)"));
}

TEST(Formats, ForceWhatHasNoAlternativeInTheTokenizersOwnTokens) {
  Script script(
      {.choice = "none", .format = {{"type", "regex"}, {"regex", "a hello helloqq(q|!)(é|è)"}}});
  const auto take_forced = [&] {
    Tokens tokens;
    while (const std::optional<Token> token = script->forced()) {
      tokens.push_back(*token);
      EXPECT_TRUE(script.take(*token));
    }
    return tokens;
  };
  EXPECT_TRUE(script.say("a"));
  // The last, "qq", is left to the model, since it might grow.
  EXPECT_EQ(take_forced(), tokenizer().ids({"Ġhello", "Ġhello"}));
  EXPECT_FALSE(script.say("<|start|>"));
  EXPECT_TRUE(script.say("qq!"));
  EXPECT_EQ(take_forced(), Tokens());
  EXPECT_TRUE(script.say("è") && script->is_over());
  EXPECT_EQ(script.finish()["text"], "a hello helloqq!è");
}

TEST(Formats, ForcedTextThatWasNeverReachedIsNotShown) {
  Script script({.choice = "none", .format = {{"type", "regex"}, {"regex", "abcdef"}}});
  EXPECT_TRUE(script.spell("abc"));
  EXPECT_EQ(script.finish()["text"], "abc");
}

TEST(Formats, ALongChainOfRulesNeedsNoLargeStack) {
  std::string grammar = "start: r0\n";
  for (int rule = 0; rule < 3000; ++rule)
    grammar += formatted("r{}: \"a\" r{} | \"b\"\n", rule, rule + 1);
  on_a_small_stack([&] {
    const AnswerSpec spec{
        .format = {.kind = ResponseFormat::Kind::kGrammar, .source = grammar + "r3000: \"c\""}};
    const Rules rules = must(compile_rules(spec, nullptr));
    EXPECT_TRUE(rules.format->allows("aaab"));
  });
}

}  // namespace
}  // namespace sedum
