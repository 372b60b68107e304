// An exported model leaves its host's signal handlers alone.
#include <signal.h>

#include <cassert>

#include "net_model.h"

int main() {
  struct sigaction before[32], after;
  for (int number : {SIGUSR1, SIGFPE}) signal(number, [](int) {});
  for (int n = 1; n < 32; n++) sigaction(n, nullptr, &before[n]);
  float input[192] = {}, output[7];
  net_model::Model model;
  model.run({input}, {output});
  for (int n = 1; n < 32; n++)
    assert(!sigaction(n, nullptr, &after) && after.sa_handler == before[n].sa_handler);
}
