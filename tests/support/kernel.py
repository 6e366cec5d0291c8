"""A notebook open in a real kernel, whose cells can be run in any order, edited and interrupted."""

import contextlib
import os
from pathlib import Path

import nbformat
from jupyter_client.manager import start_new_kernel

import metax_bench as mb


class Notebook:
    def __init__(self, name, manager, client):
        cells = nbformat.read(f"notebooks/{name}.ipynb", 4).cells
        self.cells = [cell.source for cell in cells if cell.cell_type == "code"]
        self.manager, self.client = manager, client

    def place(self, text):
        return next(place for place, cell in enumerate(self.cells) if text in cell)

    def cell(self, text):
        return self.cells[self.place(text)]

    def edit(self, old, new):
        self.cells[self.place(old)] = self.cell(old).replace(old, new)

    def set(self, **parameters):
        self.cells[1] += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
        self.run(*self.cells[:2])

    def run(self, *cells, fails=False):
        """What the cells show. Unless `fails` is None, they must fail or not as it says."""
        shown, failed = [], False

        def keep(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("evalue") or content.get("data", {}).get("text/plain", ""))

        for cell in cells:
            reply = self.client.execute_interactive(cell, output_hook=keep, timeout=180, stop_on_error=False)
            failed |= reply["content"]["status"] != "ok"
        assert fails in (None, failed), "\n".join(shown)[-2000:]
        return "\n".join(shown)


@contextlib.contextmanager
def opened(name):
    """As in JupyterLab, the kernel starts in the notebook's folder."""
    manager, client = start_new_kernel(kernel_name="metax-bench", cwd="notebooks", env=dict(os.environ))
    try:
        yield Notebook(name, manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def verified_editions():
    """Every sealed folder under reports/, each of which must verify."""
    sealed = sorted((seal.parent for seal in Path("reports").rglob("seal.json")), key=lambda path: path.stat().st_mtime)
    for folder in sealed:
        found = mb.verify(folder)
        assert found.verdict == "verified", (folder, found.faults)
    return sealed
