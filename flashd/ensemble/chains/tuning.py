class T:
    sharp = 0.03
    used = 0.5
    n_vars = 96
    n_consts = 16
    n_ramps = 160
    n_parts = 64
    max_size = 32
    demes = 24
    deme_size = 16
    generations = 10
    parsimony = 0.01
    survivors = 0.25
    seeds = 0.25
    per_deme = 2
    rates = (0.05, 0.1, 0.35, 0.08, 0.17, 0.25)
    functions = (
        "mul",
        "mul",
        "mul",
        "mul",
        "add",
        "add",
        "sub",
        "sub",
        "min",
        "max",
        "ramp",
        "tanh",
        "sin",
        "abs",
    )
    ridge = 1.0
    least = 4.0
    prune = 2.0
    most = 16
    rounds = 4
    signal = 30
    min_rows = 512
    max_rows = 16384
    frac = 0.5
    bag = 1.0
    size_cost = 0.0
    rel = 0.0
    prox = 0.0
    ridges = (4, 4, 1.5, 10)
    most_terms = 2000
    lost = 1.08
    doubt = 0.0
    relax_gain = 0.995
    f_pop = 384
    f_gens = 10
    law_gens = 20
    f_pars = (0.005, 0.02, 0.06)
    law_pars = (0.003, 0.01)
    f_rows = 2048
    law_rows = 256
    f_full = 0.8
    f_geo = 0.6
    f_cut = (0, 1, 1, 1, 2, 2)
    f_lm = 6
    f_fixed = 15
    f_steps = 8
    f_work = 4e5
    f_least = 12
    least = 0.2
    prune = 0.05
    signal = 100
    n_vars = 160
    n_consts = 24
    n_parts = 128
    f_steps = 6
    f_work = 8e5
    most_terms = 1200
