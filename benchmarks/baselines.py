"""Rank files by plain BM25 and by semble. This runs in semble's environment, in the folder that is searched.

Each line of input is {"query", "files", "subsets": {NAME: [PATH]}}. Each line of output is
{RANKER: {NAME: [PATH]}}, best first. Only the files that have changed since the line before are indexed again.
"""

import json
import sys
from pathlib import Path

import numpy as np
from semble.index.bm25 import BM25
from semble.index.create import _chunk_file, _reindex_file
from semble.index.types import FileManifestEntry, make_chunk_id
from semble.tokens import tokenize

# semble's own `search` runs whole, except that its embedding half finds nothing.
search = sys.modules["semble.search"]
search._search_semantic = lambda *_: []
# Enough chunks for five different files.
CHUNKS = 20


class Indexes:
    """BM25 over whole files with their paths, and semble's index of chunks."""

    def __init__(self):
        self.by_file, self.by_chunk = BM25.empty(), BM25.empty()
        self.contents, self.chunks = {}, {}

    def update(self, files):
        now = {path: Path(path).read_bytes() for path in files}
        for path in sorted(now.keys() | self.contents.keys()):
            if now.get(path) == self.contents.get(path):
                continue
            old = FileManifestEntry(mtime_ns=0, start=0, count=len(self.chunks.pop(path, [])))
            self.by_file.remove_document(path)
            tokens = []
            if path in now:
                self.by_file.add_document(path, tokenize(f"{path}\n{now[path].decode(errors='replace')}"))
                self.chunks[path], tokens = _chunk_file(Path(path), path)
            _reindex_file(self.by_chunk, path, tokens, old)
        self.contents = now
        self.by_file.set_doc_order(files)
        self.by_chunk.set_doc_order([make_chunk_id(path, n) for path in files for n in range(len(self.chunks[path]))])

    def plain(self, query, subset):
        scores = dict(zip(self.by_file.doc_order, self.by_file.get_scores(tokenize(query)), strict=True))
        return sorted(subset, key=lambda path: -scores[path])[:10]

    def semble(self, query, subset):
        chunks = [chunk for path in self.by_file.doc_order for chunk in self.chunks[path]]
        selector = np.array([place for place, chunk in enumerate(chunks) if chunk.file_path in subset])
        results = search.search(query, None, None, self.by_chunk, chunks, CHUNKS, selector=selector)
        return list(dict.fromkeys(each.chunk.file_path for each in results if each.chunk.file_path in subset))


def main():
    indexes = Indexes()
    for line in sys.stdin:
        request = json.loads(line)
        indexes.update(request["files"])
        query, subsets = request["query"], request["subsets"]
        answer = {
            "plain BM25": {name: indexes.plain(query, paths) for name, paths in subsets.items()},
            "semble": {name: indexes.semble(query, set(paths)) for name, paths in subsets.items()},
        }
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
