"""The reference subframes as links."""


def case_parameters(data, case):
    return dict(zip(map(str, data["param_names"]), map(int, data["params"][case]), strict=True))


def link_settings(data, *cases):
    """The keys of a link file with one user for each case."""
    users = [case_parameters(data, case) for case in cases]
    cell = users[0]
    return {
        "frame": "lte",
        "bandwidth_prb": cell["n_prb"],
        "first_subframe": cell["subframe"],
        "prb_count": cell["l_prb"],
        **{key: cell[key] for key in ("cell_id", "prb_start", "cyclic_shift", "delta_ss")},
        "user": [{key: u[key] for key in ("rnti", "mcs", "rv", "dci_cyclic_shift")} for u in users],
    }
