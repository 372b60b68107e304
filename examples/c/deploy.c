/* Parses, quantises, compiles, saves, loads and runs a model.
 *
 *   cc -std=c99 deploy.c $(clave library) -o deploy && ./deploy model.onnx model.clave
 */
#include <clave.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST 16

static void check(clave_status status) {
  if (status == CLAVE_OK) return;
  fprintf(stderr, "%s\n", clave_last_error());
  exit(1);
}

int main(int count, char **paths) {
  clave_program parsed, quantized, compiled, loaded;
  clave_calibration calibration;
  const char *names[MOST];
  clave_argument inputs[MOST], outputs[MOST];
  size_t input_count, output_count, n;
  if (count != 3) return fprintf(stderr, "usage: deploy MODEL.onnx SAVED.clave\n"), 2;

  check(clave_parse_onnx(&parsed, paths[1], NULL));
  check(clave_program_parameter_count(&input_count, parsed));
  check(clave_program_output_count(&output_count, parsed));
  if (input_count > MOST || output_count > MOST) return fprintf(stderr, "too many tensors\n"), 1;
  for (n = 0; n < input_count; n++) {
    clave_shape shape;
    check(clave_program_parameter_name(&names[n], parsed, n));
    check(clave_program_parameter_shape(&shape, parsed, names[n]));
    check(clave_argument_generate(&inputs[n], shape, n)); /* or clave_argument_create */
    check(clave_destroy(shape));
  }

  check(clave_calibration_create(&calibration));
  check(clave_calibration_add(calibration, input_count, names, inputs));
  check(clave_quantize_int8(&quantized, parsed, calibration, 0, NULL));
  check(clave_program_compile(&compiled, quantized, "auto", NULL));
  check(clave_program_save(compiled, paths[2], "binary"));
  check(clave_program_load(&loaded, paths[2], "binary"));
  check(clave_program_run(loaded, input_count, names, inputs, output_count, outputs));

  for (n = 0; n < output_count; n++) {
    const char *name;
    clave_shape shape;
    clave_type type;
    void *data;
    check(clave_program_output_name(&name, loaded, n));
    check(clave_argument_shape(&shape, outputs[n]));
    check(clave_shape_type(&type, shape));
    check(clave_argument_data(&data, outputs[n]));
    if (type == CLAVE_FLOAT32) printf("%s starts with %.9g\n", name, *(float *)data);
    check(clave_destroy(shape));
    check(clave_destroy(outputs[n]));
  }
  for (n = 0; n < input_count; n++) check(clave_destroy(inputs[n]));
  check(clave_destroy(calibration));
  check(clave_destroy(loaded));
  check(clave_destroy(compiled));
  check(clave_destroy(quantized));
  check(clave_destroy(parsed));
  return 0;
}
