"""Write the fixtures that are missing: ``python -m tests.model_file.make_fixtures``.

Each is a model file, with what the original model predicted. They stand for users' files, so none
is ever replaced: if a released one fails, mend the library.
"""

import json

from kernel_mix.io import save_model
from kernel_mix.io.atomic import atomic_file
from kernel_mix.io.model_file.container import FORMAT_VERSION
from tests.model_file.cases import FIXTURES, outputs
from tests.model_file.layout import FIXTURE_FOLDER


def main(folder=FIXTURE_FOLDER):
    folder.mkdir(exist_ok=True)
    for build in FIXTURES:
        path = folder / f"{build.__name__}.v{FORMAT_VERSION}.kmx"
        if path.exists() or path.with_suffix(".json").exists():
            print(f"{path.name}: kept")
            continue
        case = build()
        model = case.fit()
        expected = [
            {name: values.tolist() for name, values in outputs(model, X).items()} for X in case.new
        ]
        with atomic_file(path.with_suffix(".json")) as file:
            file.write(json.dumps(expected).encode() + b"\n")
            save_model(model, path, metadata={"case": build.__name__})
        print(f"{path.name}: written")


if __name__ == "__main__":
    main()
