"""Measures what a cross-encoder would gain by reordering the sections of the first results.

    python bench/reranker.py COLLECTION QUESTIONS MODEL_DIRECTORY [--step N]

QUESTIONS is as for site_search.py, and MODEL_DIRECTORY has tokenizer.json and onnx/model.onnx.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers
from relevance import read_jsonl
from site_search import QUESTION_RESULT_COUNT

import dewline

RERANKED_RESULT_COUNT = 8
MAX_TOKENS = 128


def load_scorer(model_directory):
    """Return a function from a query and a passage to their relevance."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model_directory / "onnx/model.onnx", options)
    tokenizer = tokenizers.Tokenizer.from_file(str(model_directory / "tokenizer.json")).compile()

    def score_pair(query, passage):
        query_ids = list(tokenizer.encode(query).ids)
        passage_ids = list(tokenizer.encode(passage[: 8 * MAX_TOKENS]).ids)[1:]
        ids = np.array([[*query_ids, *passage_ids[:-1][:MAX_TOKENS], passage_ids[-1]]])
        segments = (np.arange(ids.size) >= len(query_ids)).astype(np.int64)[None]
        inputs = {"input_ids": ids, "token_type_ids": segments, "attention_mask": np.ones_like(ids)}
        names = [model_input.name for model_input in session.get_inputs()]
        return session.run(None, {name: inputs[name] for name in names})[0].item()

    return score_pair


def find_answers(results, answers):
    """Return whether the first `results` have an answer's page, and whether its section."""
    first = results[:QUESTION_RESULT_COUNT]
    pages = tuple("/" + answer.partition("#")[0] for answer in answers)
    sections = tuple("/" + answer for answer in answers)
    return (
        any(result.url.endswith(pages) for result in first),
        any(section.url.endswith(sections) for result in first for section in result.sections),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection")
    parser.add_argument("questions", type=Path)
    parser.add_argument("model_directory", type=Path)
    parser.add_argument("--step", type=int, default=1, help="use every N-th question")
    args = parser.parse_args()
    score_pair, before, after, seconds = load_scorer(args.model_directory), [], [], 0.0
    with dewline.open(args.collection) as collection:
        for case in read_jsonl(args.questions)[:: args.step]:
            results = collection.search(case["query"], limit=RERANKED_RESULT_COUNT).results
            start = time.process_time()
            scores = {
                result.url: max(
                    score_pair(case["query"], f"{section.heading}\n{section.snippet}")
                    for section in result.sections
                )
                for result in results
            }
            seconds += time.process_time() - start
            reranked = sorted(results, key=lambda result: -scores[result.url])
            before.append(find_answers(results, case["answers"]))
            after.append(find_answers(reranked, case["answers"]))
    print(f"page and section, of {len(before)}: {np.mean(before, 0).round(3)}")
    print(f"reranked: {np.mean(after, 0).round(3)}, in {1000 * seconds / len(after):.0f} ms each")


if __name__ == "__main__":
    main()
