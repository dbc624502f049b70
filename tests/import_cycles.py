"""A contract for import-linter: no module leads back to itself, by imports in functions and for annotations either.

Its own `acyclic_siblings` would also refuse two folders that use each other, though no module is in a cycle.
"""

import graphlib

from importlinter import Contract, ContractCheck, fields, output


class NoCycles(Contract):
    ignored_imports = fields.SetField(subfield=fields.StringField())

    def check(self, graph, verbose):
        for line in self.ignored_imports:
            importer, imported = line.split(" -> ")
            graph.remove_import(importer=importer, imported=imported)
        imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
        try:
            graphlib.TopologicalSorter(imports).prepare()
        except graphlib.CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(reversed(check.metadata["cycle"])))
