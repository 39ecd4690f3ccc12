target_sources(sedum_core PRIVATE
  attempts.cc call_check.cc evidence.cc head_drafter.cc lookup_drafter.cc model_drafter.cc openai_messages.cc
  openai_request.cc openai_tools.cc prepared_request.cc reply.cc reply_output.cc
  request_attachments.cc request_fit.cc sampler.cc speculation.cc stepwise_drafter.cc)
