/* A model that Clave exported. It needs only OpenCL.
 *
${signature}
 *
 * Arrays are dense and row-major. An optional input may be a null pointer.
 * One model serves one run at a time; `share` makes another, for another thread or sequence.
 */
#ifndef ${name}_H
#define ${name}_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stands for a length, or a number of bytes, that depends on an open dimension. */
#define ${name}_OPEN ((size_t)-1)

typedef struct {
  const char *name, *type;
  size_t rank;
  const size_t *lengths;
  size_t bytes;
  int is_optional;
  const char *const *dimensions; /* for each axis: a name or a formula, or null if it is fixed */
} ${name}_tensor;

typedef struct {
  const char *name;
  size_t lowest, highest;
  int is_from_data; /* a run finds it, where the shapes of the inputs give the others */
} ${name}_dimension;

typedef struct {
  size_t rank;
  const size_t *lengths;
} ${name}_shape;

enum { ${name}_input_count = ${input_count}, ${name}_output_count = ${output_count} };
enum { ${name}_dimension_count = ${dimension_count} };
extern const ${name}_tensor ${name}_inputs[], ${name}_outputs[];
extern const ${name}_dimension ${name}_dimensions[];

typedef struct ${name}_state ${name}_state;

/* Each `int` is 0, or else 1 and a message in ${name}_error(), which belongs to the thread.
 * A null `weights` stands for the exported ones. */
int ${name}_create(${name}_state **model, const char *weights);
int ${name}_run(${name}_state *model, const void *const *inputs, void *const *outputs);
void ${name}_destroy(${name}_state *model);
const char *${name}_error(void);

/* Makes a model that uses the weights and kernels of `source`. Either may be destroyed first. */
int ${name}_share(${name}_state **model, const ${name}_state *source);

/* Gives the shape of each input, for all runs until the next call. It must succeed before the
 * first run if an input has an open dimension. An optional input may have a rank of 0 instead. */
int ${name}_resize(${name}_state *model, const ${name}_shape *inputs);

/* `lengths` needs room for the output's rank. A size from data is known only after a run. */
int ${name}_output_lengths(${name}_state *model, size_t index, size_t *lengths);
int ${name}_output_bytes(${name}_state *model, size_t index, size_t *bytes);

/* A run in two steps, which is the only kind if the size of an output comes from data.
 * The model keeps the outputs until it is resized or run again. */
int ${name}_compute(${name}_state *model, const void *const *inputs);
int ${name}_read_output(${name}_state *model, size_t index, void *output);

/* For a model whose outputs extend its inputs, as a language model's caches do: `resize` and
 * `compute` in one, with the caches kept in place. The entries for the pasts are ignored, and the
 * presents cannot be read. An input that is null stays as it was at the last step, if that worked.
 * `length` counts the rows in a cache. `resize` empties them, as truncating to 0 does. */
int ${name}_step(${name}_state *model, const ${name}_shape *shapes, const void *const *inputs);
int ${name}_length(${name}_state *model, size_t *length);
int ${name}_truncate(${name}_state *model, size_t length);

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

  Model share() const { return Model(*state_); }

  void run(const std::vector<const void*>& inputs, const std::vector<void*>& outputs) {
    if (inputs.size() != ${name}_input_count || outputs.size() != ${name}_output_count)
      throw std::invalid_argument("the model has ${input_count} inputs and ${output_count} outputs");
    check(${name}_run(state_.get(), inputs.data(), outputs.data()));
  }

  void resize(const std::vector<std::vector<size_t>>& inputs) {
    check(${name}_resize(state_.get(), shapes_of(inputs).data()));
  }

  void step(const std::vector<std::vector<size_t>>& shapes, const std::vector<const void*>& inputs) {
    check_input_count(inputs.size());
    check(${name}_step(state_.get(), shapes_of(shapes).data(), inputs.data()));
  }

  size_t length() const {
    size_t rows = 0;
    check(${name}_length(state_.get(), &rows));
    return rows;
  }

  void truncate(size_t length) { check(${name}_truncate(state_.get(), length)); }

  std::vector<size_t> output_lengths(size_t index) const {
    std::vector<size_t> lengths(index < ${name}_output_count ? ${name}_outputs[index].rank : 0);
    check(${name}_output_lengths(state_.get(), index, lengths.data()));
    return lengths;
  }

  size_t output_bytes(size_t index) const {
    size_t bytes = 0;
    check(${name}_output_bytes(state_.get(), index, &bytes));
    return bytes;
  }

  void compute(const std::vector<const void*>& inputs) {
    check_input_count(inputs.size());
    check(${name}_compute(state_.get(), inputs.data()));
  }

  void read_output(size_t index, void* output) {
    check(${name}_read_output(state_.get(), index, output));
  }

 private:
  explicit Model(const ${name}_state& source) {
    ${name}_state* created = nullptr;
    check(${name}_share(&created, &source));
    state_.reset(created);
  }

  static std::vector<${name}_shape> shapes_of(const std::vector<std::vector<size_t>>& inputs) {
    check_input_count(inputs.size());
    std::vector<${name}_shape> shapes;
    for (const auto& lengths : inputs) shapes.push_back({lengths.size(), lengths.data()});
    return shapes;
  }

  static void check_input_count(size_t count) {
    if (count != ${name}_input_count) throw std::invalid_argument("the model has ${input_count} inputs");
  }

  static void check(int status) {
    if (status) throw std::runtime_error(${name}_error());
  }

  std::unique_ptr<${name}_state, void (*)(${name}_state*)> state_{nullptr, ${name}_destroy};
};

}  // namespace ${name}
#endif

#endif
