#!/bin/sh
# Asks `sedum serve` a question with curl, and prints the JSON response.
#
#   examples/request.sh http://127.0.0.1:8080/v1
curl --silent --show-error "$1/chat/completions" \
  --header 'Content-Type: application/json' \
  --data '{"messages": [{"role": "user", "content": "What is the capital of France?"}],
           "max_tokens": 20}'
