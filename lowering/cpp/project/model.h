/* A model that Clave exported. It needs only OpenCL.
 *
${signature}
 *
 * Arrays are dense and row-major. An optional input may be a null pointer.
 * One model serves one run at a time; make several to run from several threads.
 */
#ifndef ${name}_H
#define ${name}_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char *name, *type;
  size_t rank;
  const size_t *lengths;
  size_t bytes;
  int is_optional;
} ${name}_tensor;

enum { ${name}_input_count = ${input_count}, ${name}_output_count = ${output_count} };
extern const ${name}_tensor ${name}_inputs[], ${name}_outputs[];

typedef struct ${name}_state ${name}_state;

/* Both give 0, or else 1 and a message in ${name}_error(), which belongs to the thread.
 * A null `weights` stands for the exported ones. */
int ${name}_create(${name}_state **model, const char *weights);
int ${name}_run(${name}_state *model, const void *const *inputs, void *const *outputs);
void ${name}_destroy(${name}_state *model);
const char *${name}_error(void);

#ifdef __cplusplus
}

#include <memory>
#include <stdexcept>
#include <vector>

namespace ${name} {

class Model {
 public:
  explicit Model(const char* weights = nullptr) {
    ${name}_state* created = nullptr;
    check(${name}_create(&created, weights));
    state_.reset(created);
  }

  void run(const std::vector<const void*>& inputs, const std::vector<void*>& outputs) {
    if (inputs.size() != ${name}_input_count || outputs.size() != ${name}_output_count)
      throw std::invalid_argument("the model has ${input_count} inputs and ${output_count} outputs");
    check(${name}_run(state_.get(), inputs.data(), outputs.data()));
  }

 private:
  static void check(int status) {
    if (status) throw std::runtime_error(${name}_error());
  }

  std::unique_ptr<${name}_state, void (*)(${name}_state*)> state_{nullptr, ${name}_destroy};
};

}  // namespace ${name}
#endif

#endif
