/* Clave's C API. `clave library` builds it, and prints the flags to compile with.
 *
 * A function gives CLAVE_OK, or else leaves a message in clave_last_error() and its `result` as it
 * was. Each handle that a function gives is yours, until you pass it to clave_destroy(); handles
 * do not depend on each other. Text and lengths live as long as the handle that they came from.
 * Programs, shapes and arguments may be used by several threads at once.
 */
#ifndef CLAVE_H
#define CLAVE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  CLAVE_OK,
  CLAVE_BAD_HANDLE, /* null, destroyed, or of another kind */
  CLAVE_BAD_INPUT,
  CLAVE_BAD_MODEL,
  CLAVE_DEVICE_ERROR,
  CLAVE_FILE_ERROR,
  CLAVE_CUSTOM_OP_ERROR,
  CLAVE_INTERNAL_ERROR
} clave_status;

/* An element that is narrower than a byte takes a whole one. */
typedef enum {
  CLAVE_BOOL, CLAVE_INT8, CLAVE_INT16, CLAVE_INT32, CLAVE_INT64,
  CLAVE_UINT8, CLAVE_UINT16, CLAVE_UINT32, CLAVE_UINT64,
  CLAVE_FLOAT16, CLAVE_BFLOAT16, CLAVE_FLOAT32, CLAVE_FLOAT64,
  CLAVE_INT2, CLAVE_INT4, CLAVE_UINT2, CLAVE_UINT4,
  CLAVE_FLOAT4_E2M1FN, CLAVE_FLOAT8_E4M3FN, CLAVE_FLOAT8_E4M3FNUZ,
  CLAVE_FLOAT8_E5M2, CLAVE_FLOAT8_E5M2FNUZ, CLAVE_FLOAT8_E8M0FNU
} clave_type;

typedef struct clave_shape_handle *clave_shape;
typedef struct clave_argument_handle *clave_argument;
typedef struct clave_import_options_handle *clave_import_options;
typedef struct clave_compile_options_handle *clave_compile_options;
typedef struct clave_program_handle *clave_program;
typedef struct clave_state_handle *clave_state;
typedef struct clave_calibration_handle *clave_calibration;
typedef struct clave_op_handle *clave_op;
typedef struct clave_builder_handle *clave_builder;
typedef struct clave_value_handle *clave_value;

/* Of the last call that failed on this thread. */
const char *clave_last_error(void);
/* For a custom operator's function to say why it fails. */
void clave_set_error(const char *message);

clave_status clave_destroy(void *handle);

/* Shapes. Strides count elements; null ones stand for row-major order. */
clave_status clave_shape_create(clave_shape *result, clave_type type, size_t rank,
                                const size_t *lengths, const size_t *strides);
clave_status clave_shape_type(clave_type *result, clave_shape shape);
clave_status clave_shape_rank(size_t *result, clave_shape shape);
clave_status clave_shape_lengths(const size_t **result, clave_shape shape);
clave_status clave_shape_strides(const size_t **result, clave_shape shape);
clave_status clave_shape_elements(size_t *result, clave_shape shape);
clave_status clave_shape_bytes(size_t *result, clave_shape shape);
clave_status clave_shape_equal(int *result, clave_shape first, clave_shape second);

/* The shape of a program's parameter or output is open if a length is not known until a run. It then
 * has no lengths, strides, elements or bytes, and serves no argument or builder: those are errors.
 * An open axis has a name or a formula, such as "seq" or "seq // 2", and a range that holds every
 * length that it can have. A fixed axis has an empty name, and its length at both ends. */
clave_status clave_shape_is_open(int *result, clave_shape shape);
clave_status clave_shape_dimension_name(const char **result, clave_shape shape, size_t axis);
clave_status clave_shape_dimension_lowest(size_t *result, clave_shape shape, size_t axis);
clave_status clave_shape_dimension_highest(size_t *result, clave_shape shape, size_t axis);

/* Arguments. One that is created views your memory, or your cl_mem in a program's context. */
clave_status clave_argument_create(clave_argument *result, clave_shape shape, void *data);
clave_status clave_argument_create_on_device(clave_argument *result, clave_shape shape, void *buffer);
clave_status clave_argument_generate(clave_argument *result, clave_shape shape, size_t seed);
clave_status clave_argument_shape(clave_shape *result, clave_argument argument);
clave_status clave_argument_data(void **result, clave_argument argument);
clave_status clave_argument_buffer(void **result, clave_argument argument);
clave_status clave_argument_to_host(clave_argument *result, clave_argument argument);
clave_status clave_argument_equal(int *result, clave_argument first, clave_argument second);

/* Importing. Options may be null. */
clave_status clave_import_options_create(clave_import_options *result);
clave_status clave_import_options_set_default_dimension(clave_import_options options, size_t size);
clave_status clave_import_options_set_input_shape(clave_import_options options, const char *name,
                                                  size_t rank, const size_t *lengths);
clave_status clave_import_options_set_loop_limit(clave_import_options options, size_t limit);
clave_status clave_import_options_set_nhwc(clave_import_options options, int nhwc);
clave_status clave_import_options_add_output(clave_import_options options, const char *name);
/* With open sizes, the dimensions that no input shape fixes stay open, and a run takes any shapes
 * that fit. Setting a range turns them on. Kernels are chosen for the `typical` size. It and
 * `highest` may be CLAVE_UNSET. */
#define CLAVE_UNSET ((size_t)-1)
clave_status clave_import_options_set_open_sizes(clave_import_options options, int value);
clave_status clave_import_options_set_dimension_range(clave_import_options options, const char *name,
                                                      size_t lowest, size_t highest, size_t typical);
clave_status clave_parse_onnx(clave_program *result, const char *path, clave_import_options options);
clave_status clave_parse_onnx_buffer(clave_program *result, const void *data, size_t size,
                                     clave_import_options options);
clave_status clave_parse_tf(clave_program *result, const char *path, clave_import_options options);

/* Compiling, for "auto", "gpu", "cpu" or "ref". Both flags start as 1. Without offload copy, the
 * outputs of a run stay on the device. */
clave_status clave_compile_options_create(clave_compile_options *result);
clave_status clave_compile_options_set_offload_copy(clave_compile_options options, int value);
clave_status clave_compile_options_set_fast_math(clave_compile_options options, int value);
clave_status clave_compile_options_set_device(clave_compile_options options, const char *device);
clave_status clave_program_compile(clave_program *result, clave_program program, const char *target,
                                   clave_compile_options options);

/* Programs never change. Only a compiled one runs; `outputs` gets a new argument for each output. */
clave_status clave_program_parameter_count(size_t *result, clave_program program);
clave_status clave_program_parameter_name(const char **result, clave_program program, size_t index);
clave_status clave_program_parameter_shape(clave_shape *result, clave_program program, const char *name);
clave_status clave_program_output_count(size_t *result, clave_program program);
clave_status clave_program_output_name(const char **result, clave_program program, size_t index);
clave_status clave_program_output_shape(clave_shape *result, clave_program program, size_t index);
clave_status clave_program_run(clave_program program, size_t count, const char *const *names,
                               const clave_argument *arguments, size_t output_count,
                               clave_argument *outputs);
clave_status clave_program_text(const char **result, clave_program program);
clave_status clave_program_print(clave_program program);
clave_status clave_program_equal(int *result, clave_program first, clave_program second);

/* A state keeps a compiled program's caches from step to step, and takes one step at a time. Its
 * `constants` are inputs that are the same at every step. A step takes the other inputs that are
 * not pasts, of which positions and masks may be left out, and gives the outputs that are not
 * presents, on the host. Truncating to 0 starts a new sequence. */
clave_status clave_state_create(clave_state *result, clave_program program, size_t count,
                                const char *const *names, const clave_argument *constants);
clave_status clave_state_output_count(size_t *result, clave_state state);
clave_status clave_state_output_name(const char **result, clave_state state, size_t index);
clave_status clave_state_step(clave_state state, size_t count, const char *const *names,
                              const clave_argument *arguments, size_t output_count,
                              clave_argument *outputs);
clave_status clave_state_length(size_t *result, clave_state state);
clave_status clave_state_truncate(clave_state state, size_t length);

/* A format is "binary" or "json". A null one goes by the extension: .clave, .json or .mlir. */
clave_status clave_program_save(clave_program program, const char *path, const char *format);
clave_status clave_program_load(clave_program *result, const char *path, const char *format);

/* A compiled program's cl_context and cl_command_queue. A run follows the work on that queue. */
clave_status clave_program_context(void **result, clave_program program);
clave_status clave_program_queue(void **result, clave_program program);
clave_status clave_program_wait(clave_program program);

/* Quantising the named kinds of op or, with none, the usual ones. A calibration copies its sets. */
clave_status clave_calibration_create(clave_calibration *result);
clave_status clave_calibration_add(clave_calibration calibration, size_t count,
                                   const char *const *names, const clave_argument *arguments);
clave_status clave_quantize_fp16(clave_program *result, clave_program program, size_t count,
                                 const char *const *ops);
clave_status clave_quantize_bf16(clave_program *result, clave_program program, size_t count,
                                 const char *const *ops);
clave_status clave_quantize_int4(clave_program *result, clave_program program);
clave_status clave_quantize_int8(clave_program *result, clave_program program,
                                 clave_calibration calibration, size_t count, const char *const *ops);

/* Building by hand. `clave op NAME` lists the attributes, which are a JSON object or null. */
clave_status clave_op_create(clave_op *result, const char *name, const char *attributes);
clave_status clave_builder_create(clave_builder *result);
clave_status clave_builder_add_parameter(clave_value *result, clave_builder builder, const char *name,
                                         clave_shape shape);
clave_status clave_builder_add_constant(clave_value *result, clave_builder builder,
                                        clave_argument argument);
clave_status clave_builder_add_allocation(clave_value *result, clave_builder builder, clave_shape shape);
clave_status clave_builder_add_instruction(clave_builder builder, clave_op op, size_t count,
                                           const clave_value *inputs, size_t output_count,
                                           clave_value *outputs);
clave_status clave_builder_add_result(clave_builder builder, const char *name, clave_value value);
clave_status clave_builder_finish(clave_program *result, clave_builder builder);
clave_status clave_value_shape(clave_shape *result, clave_value value);

/* Custom operators. The handles that their functions get are lent for the call, and the shapes that
 * a shape function creates are taken over. A compute function fills its outputs: in host memory or,
 * if `on_device`, in buffers, by work on the cl_command_queue `queue`. A name such as
 * "com.example.Scale" also binds to that ONNX domain and type, unless others are given. Shapes
 * here are never open. */
typedef clave_status (*clave_shape_function)(void *user, const char *attributes, size_t count,
                                             const clave_shape *inputs, clave_shape *outputs);
typedef clave_status (*clave_compute_function)(void *user, const char *attributes, void *queue,
                                               size_t count, const clave_argument *inputs,
                                               const clave_argument *outputs);
clave_status clave_register_op(const char *name, size_t output_count, clave_shape_function shape,
                               clave_compute_function compute, int on_device, void *user,
                               const char *onnx_domain, const char *onnx_type);

#ifdef __cplusplus
}
#endif

#endif
