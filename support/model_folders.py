"""Finding the model in a folder, as a hub or an exporter lays it out."""

from pathlib import Path

from .errors import ModelError

_PYTORCH_WEIGHTS = ".safetensors", ".bin", ".pt", ".pth", ".ckpt"
FROM_PYTORCH = "load it in PyTorch, and give the module to clave.from_torch(module, example_inputs)"


def is_saved_model(path: Path) -> bool:
    """The folder, or the graph in it."""
    is_graph = path.name.lower() in ("saved_model.pb", "saved_model.pbtxt")
    return is_graph or any(path.glob("saved_model.pb*"))


def is_pytorch_file(path: Path) -> bool:
    return path.suffix.lower() in _PYTORCH_WEIGHTS


def model_file(path: Path) -> Path:
    """Of a folder: its `model.onnx`, or its only ONNX or Keras file, which may lie in `onnx/`.

    Any other path, and a SavedModel's, stays as it is.
    """
    if not path.is_dir() or is_saved_model(path):
        return path
    files = sorted([*path.glob("*"), *path.glob("onnx/*")], key=lambda x: (len(x.parts), x))
    models = [file for file in files if file.suffix.lower() in (".onnx", ".keras")]
    if found := [file for file in models if file.name.lower() == "model.onnx" or not models[1:]]:
        return found[0]
    if models:
        names = ", ".join(file.relative_to(path).as_posix() for file in models)
        raise ModelError(f"{path} holds several models, so name one of them: {names}")
    if any(map(is_pytorch_file, files)):
        raise ModelError(
            f"{path} has weights but no graph: run `optimum-cli export onnx -m {path} FOLDER`, "
            f"or {FROM_PYTORCH}"
        )
    raise ModelError(f"{path} is a folder without a model: no .onnx, .keras or saved_model.pb")
