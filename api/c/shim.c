/* libclave starts Python, which fills a table with the functions of clave.h.
 * `clave library` writes forwards.inc, with one definition for each, and defines the macros. */
#define _GNU_SOURCE
#include <Python.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "clave.h"

static _Thread_local char message[2048];
static char why_not_started[sizeof message];
static void *functions[FUNCTION_COUNT];
static atomic_int calls_under_way;
static int forked_in_a_call;

const char *clave_last_error(void) { return message; }

void clave_set_error(const char *text) {
  if (text != message) snprintf(message, sizeof message, "%s", text ? text : "");
}

static void note_failure(const char *reason) {
  snprintf(why_not_started, sizeof message, "cannot start Clave in %s: %s", PYTHON, reason);
}

/* The thread that made the call is gone, and may have held Python's lock. */
static void after_fork(void) { forked_in_a_call |= calls_under_way > 0; }

/* Python takes Ctrl-C when this module is first imported, whatever its configuration says. */
static void import_signal_module(void) {
  struct sigaction own;
  sigaction(SIGINT, NULL, &own);
  Py_XDECREF(PyImport_ImportModule("_signal"));
  sigaction(SIGINT, &own, NULL);
}

/* It leaves the application's locale, signals and streams alone. */
static int start_python(void) {
  Dl_info library; /* Extension modules look for Python among the global symbols. */
  if (dladdr((void *)Py_IsInitialized, &library)) dlopen(library.dli_fname, RTLD_NOW | RTLD_GLOBAL);
  PyPreConfig early;
  PyPreConfig_InitPythonConfig(&early);
  early.configure_locale = 0;
  early.utf8_mode = 1;
  PyStatus status = Py_PreInitialize(&early);
  PyConfig config;
  PyConfig_InitPythonConfig(&config);
  config.install_signal_handlers = config.configure_c_stdio = 0;
  if (!PyStatus_Exception(status)) status = PyConfig_SetBytesString(&config, &config.executable, PYTHON);
  if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
  PyConfig_Clear(&config);
  if (PyStatus_Exception(status)) {
    note_failure(status.err_msg ? status.err_msg : "it exited");
    return 0;
  }
  import_signal_module();
  pthread_atfork(NULL, NULL, after_fork);
  PyEval_SaveThread();
  return 1;
}

static void start(void) {
  if (!Py_IsInitialized() && !start_python()) return;
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject *module = PyImport_ImportModule("clave.api.c.binding");
  PyObject *done = !module ? NULL
                           : PyObject_CallMethod(module, "install", "snnn", FUNCTION_NAMES, functions,
                                                 clave_set_error, clave_last_error);
  if (!done) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *text = PyObject_Str(error);
    const char *reason = text ? PyUnicode_AsUTF8(text) : NULL;
    note_failure(reason ? reason : "its import failed");
  }
  Py_XDECREF(done);
  Py_XDECREF(module);
  PyGILState_Release(state);
}

static clave_status begin_call(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  calls_under_way++;
  if (forked_in_a_call) {
    clave_set_error("this process was forked while a thread was inside Clave: fork before that");
    return CLAVE_DEVICE_ERROR;
  }
  pthread_once(&once, start);
  if (*why_not_started) clave_set_error(why_not_started);
  return *why_not_started ? CLAVE_INTERNAL_ERROR : CLAVE_OK;
}

#define FORWARD(number, name, ...)                                                    \
  clave_status status = begin_call();                                                 \
  if (status == CLAVE_OK) status = ((__typeof__(name) *)functions[number])(__VA_ARGS__); \
  calls_under_way--;                                                                  \
  return status

#include "forwards.inc"
