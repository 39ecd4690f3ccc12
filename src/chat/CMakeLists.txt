target_sources(sedum_core PRIVATE
  attempts.cc lookup_drafter.cc model_drafter.cc speculation.cc evidence.cc openai_messages.cc openai_request.cc openai_tools.cc prepared_request.cc
  reply.cc reply_output.cc request_fit.cc request_attachments.cc sampler.cc)
