/* Streams one reply through the C ABI.
 *
 *   cc examples/hello.c -I include -L build -lsedum -Wl,-rpath,build -o hello
 *   ./hello "$(./sedum pull smollm2:360m)"
 */
#include <sedum/sedum.h>
#include <stdio.h>
#include <string.h>

static sedum_string text(const char* s) { return (sedum_string){s, strlen(s)}; }

int main(int argc, char** argv) {
  const char* request = "{\"messages\": [{\"role\": \"user\", \"content\": \"Hello!\"}]}";
  sedum_model* model = NULL;
  sedum_session* session = NULL;
  sedum_reply* reply = NULL;

  sedum_error* error = sedum_model_open(text(argc > 1 ? argv[1] : "model.sedum"), NULL, &model);
  if (!error) error = sedum_session_create(model, NULL, &session);
  if (!error) error = sedum_session_generate(session, text(request), &reply);
  sedum_event_kind kind;
  sedum_string data;
  while (!error && !(error = sedum_reply_next(reply, &kind, &data)) && kind != SEDUM_EVENT_DONE) {
    if (kind == SEDUM_EVENT_TEXT) fwrite(data.data, 1, data.size, stdout);
  }

  const int status = error != NULL;
  if (error) fprintf(stderr, "%s\n", sedum_error_get_message(error).data);
  sedum_error_release(error);
  sedum_reply_release(reply);
  sedum_session_release(session);
  sedum_model_release(model);
  return status;
}
