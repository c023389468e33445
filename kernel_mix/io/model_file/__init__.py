"""The model file: a fitted model as JSON and raw arrays. docs/model-file.md gives the format."""

from kernel_mix.io.model_file.files import load_model, save_model

__all__ = ["load_model", "save_model"]
