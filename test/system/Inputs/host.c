/* A server's process keeps its signal handlers, and its forked children never hang. */
#include <assert.h>
#include <clave.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t handled;
static void handle(int number) { handled = number; }

static clave_status run(clave_program program) {
  const char *name = "x";
  clave_shape shape;
  clave_argument input, output;
  assert(!clave_program_parameter_shape(&shape, program, name));
  assert(!clave_argument_generate(&input, shape, 0));
  return clave_program_run(program, 1, &name, &input, 1, &output);
}

static int is_child(void) {
  int status;
  if (!fork()) return alarm(100), 1;
  assert(wait(&status) > 0 && status == 0);
  return 0;
}

int main(void) {
  struct sigaction before[32], after;
  clave_program parsed, compiled;
  signal(SIGINT, SIG_DFL);
  signal(SIGUSR1, handle);
  signal(SIGFPE, handle);
  for (int n = 1; n < 32; n++) sigaction(n, NULL, &before[n]);

  assert(!clave_parse_onnx(&parsed, "net.onnx", NULL));
  if (is_child()) return clave_program_compile(&compiled, parsed, "auto", NULL) || run(compiled);

  assert(!clave_program_compile(&compiled, parsed, "auto", NULL) && !run(compiled));
  for (int n = 1; n < 32; n++)
    assert(!sigaction(n, NULL, &after) && after.sa_handler == before[n].sa_handler);
  raise(SIGUSR1);
  assert(handled == SIGUSR1);

  if (is_child()) {
    assert(run(compiled) == CLAVE_DEVICE_ERROR && strstr(clave_last_error(), "forked"));
    assert(clave_program_compile(&compiled, parsed, "auto", NULL) == CLAVE_DEVICE_ERROR);
    assert(!clave_destroy(compiled));
    return clave_program_compile(&compiled, parsed, "ref", NULL) || run(compiled);
  }
  return run(compiled);
}
