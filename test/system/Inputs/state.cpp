// A decoder prints the same greedy tokens twice, through the C API's state.
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <cstdio>

#include "clave.hpp"

int main(int, char** arguments) {
  clave::ImportOptions options;
  clave::check(clave_import_options_set_open_sizes(options, 1));
  clave::State state(clave::parse_onnx(arguments[1], options).compile());
  assert(state.output_name(0) == "logits");
  for (std::vector<int64_t> ids : {std::vector<int64_t>{5, 17, 3}, {3}}) {
    for (int n = 0; n < 8; n++) {
      const clave::Argument tokens(clave::Shape(CLAVE_INT64, {1, ids.size()}), ids.data());
      const clave::Argument logits = state.step({{"input_ids", tokens}})[0];
      const size_t count = logits.shape().lengths().back();
      const float* last_row = logits.data<float>() + (ids.size() - 1) * count;
      ids = {std::max_element(last_row, last_row + count) - last_row};
      std::printf("%d ", static_cast<int>(ids[0]));
    }
    assert(state.length() == 10 && clave_state_truncate(state, 11) == CLAVE_BAD_INPUT);
    state.truncate(2);
  }
}
