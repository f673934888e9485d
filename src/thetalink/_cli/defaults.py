"""The outputs and the cut that apply when the command line names none."""

from pathlib import Path

from thetalink._cli.options import K_AT_EARLY_STOP, OPTIONS_REQUIRING_CUT, STDOUT, Options


def apply_defaults(options: Options, is_saved_tree: bool) -> None:
    if options.output and options.output.suffix.lower() == ".npy" and not options.linkage:
        options.linkage, options.output = options.output, None
    has_output = options.get_group("files") or options.get_group("tables on stdout")
    stops_early = options.select_given("until_k", "until_height", "until_similarity")
    needs_cut = not has_output or options.select_given(*OPTIONS_REQUIRING_CUT)
    if stops_early and needs_cut and not options.cuts:
        options.k = [K_AT_EARLY_STOP]
    if not has_output and options.cuts:
        options.output = STDOUT
    elif not has_output and not is_saved_tree:
        stem = "stdin" if options.file == "-" else Path(options.file.removesuffix(".gz")).stem
        options.default_output = Path(f"{stem}.linkage.npy")
