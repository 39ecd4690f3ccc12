target_sources(sedum_core PRIVATE
  answer.cc answer_check.cc answer_reader.cc argument_reader.cc call_syntax.cc constraint.cc
  grammar_matcher.cc json_cursor.cc rules.cc tool_prompt.cc)
