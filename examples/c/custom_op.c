/* Registers an operator, and builds a program around it by hand.
 *
 *   cc -std=c99 custom_op.c $(clave library) -o custom_op && ./custom_op
 */
#include <clave.h>
#include <stdio.h>
#include <stdlib.h>

#define TRY(call)                               \
  do {                                          \
    const clave_status status = (call);         \
    if (status != CLAVE_OK) return status;      \
  } while (0)

static clave_status same_shape(void *user, const char *attributes, size_t count,
                               const clave_shape *inputs, clave_shape *outputs) {
  size_t rank;
  const size_t *lengths;
  clave_type type;
  (void)user, (void)attributes;
  if (count == 1) TRY(clave_shape_type(&type, inputs[0]));
  if (count != 1 || type != CLAVE_FLOAT32) {
    clave_set_error("it takes one float32 tensor");
    return CLAVE_BAD_INPUT;
  }
  TRY(clave_shape_rank(&rank, inputs[0]));
  TRY(clave_shape_lengths(&lengths, inputs[0]));
  return clave_shape_create(&outputs[0], type, rank, lengths, NULL);
}

static clave_status running_maximum(void *user, const char *attributes, void *queue, size_t count,
                                    const clave_argument *inputs, const clave_argument *outputs) {
  void *from, *to;
  clave_shape shape;
  size_t size, n;
  (void)user, (void)attributes, (void)queue, (void)count;
  TRY(clave_argument_data(&from, inputs[0]));
  TRY(clave_argument_data(&to, outputs[0]));
  TRY(clave_argument_shape(&shape, inputs[0]));
  TRY(clave_shape_elements(&size, shape));
  for (n = 0; n < size; n++) {
    const float x = ((float *)from)[n];
    ((float *)to)[n] = n && ((float *)to)[n - 1] > x ? ((float *)to)[n - 1] : x;
  }
  return clave_destroy(shape);
}

static clave_status run(void) {
  float values[] = {-1, 2, -3, 2, 1};
  const size_t length = 5;
  const char *name = "x";
  clave_shape shape;
  clave_builder builder;
  clave_op abs, maximum;
  clave_value x, sizes, peaks;
  clave_program program, compiled;
  clave_argument input, output;
  void *data;
  size_t n;

  TRY(clave_register_op("com.example.RunningMaximum", 1, same_shape, running_maximum, 0, NULL, NULL, NULL));
  TRY(clave_shape_create(&shape, CLAVE_FLOAT32, 1, &length, NULL));
  TRY(clave_op_create(&abs, "abs", NULL));
  TRY(clave_op_create(&maximum, "com.example.RunningMaximum", NULL));
  TRY(clave_builder_create(&builder));
  TRY(clave_builder_add_parameter(&x, builder, name, shape));
  TRY(clave_builder_add_instruction(builder, abs, 1, &x, 1, &sizes));
  TRY(clave_builder_add_instruction(builder, maximum, 1, &sizes, 1, &peaks));
  TRY(clave_builder_add_result(builder, "peaks", peaks));
  TRY(clave_builder_finish(&program, builder));
  TRY(clave_program_compile(&compiled, program, "auto", NULL));

  TRY(clave_argument_create(&input, shape, values));
  TRY(clave_program_run(compiled, 1, &name, &input, 1, &output));
  TRY(clave_argument_data(&data, output));
  for (n = 0; n < length; n++) printf("%g%s", ((float *)data)[n], n + 1 < length ? " " : "\n");
  return CLAVE_OK;
}

int main(void) {
  if (run() == CLAVE_OK) return EXIT_SUCCESS;
  fprintf(stderr, "%s\n", clave_last_error());
  return EXIT_FAILURE;
}
