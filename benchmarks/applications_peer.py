"""NumPyro's NUTS and CVXPY on a problem from benchmarks/applications.py.

It runs in an environment of its own (`pip install numpyro cvxpy`), without bayesrestore:

    python applications_peer.py JOB PROBLEM.npz ANSWER.npz
"""

import sys
import time

import numpy as np


def nuts(potential, start, dense, length):
    """Draws, and the CPU seconds that they took once compiled and warmed up."""
    import jax
    from numpyro.infer.hmc import hmc

    init, step = hmc(potential)
    state = init(start, length, dense_mass=dense, rng_key=jax.random.PRNGKey(0))

    def advance(state, _):
        state = step(state)
        return state, state.z

    run = jax.jit(lambda state: jax.lax.scan(advance, state, length=length))
    state, _ = jax.block_until_ready(run(state))  # compiles and warms up
    began = time.process_time()
    _, draws = jax.block_until_ready(run(state))
    return np.asarray(draws), time.process_time() - began


def logistic(problem, dense):
    import jax.numpy as jnp

    rows, start = jnp.asarray(problem["rows"]), jnp.asarray(problem["start"])
    weights = jnp.asarray(problem["penalty"].sum(axis=0))
    draws, seconds = nuts(
        lambda x: jnp.logaddexp(0, -rows @ x).sum() + weights @ jnp.abs(x), start, dense, 1000
    )
    return {"draws": draws, "seconds": seconds}


def epidemic(problem, dense):
    """In log R and log I, each scaled to about its own spread, and started amid the posterior."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    counts, recent, start = problem["counts"], problem["recent"], np.log(problem["start"])
    weights, bend_weight = problem["outlier_weights"], float(problem["bend_weight"])
    scale = np.array([np.full(len(counts), 0.01), (counts + 1) ** -0.5])

    def potential(x):
        logs = start + scale * x
        r, light = jnp.exp(logs)
        misfit = (light - counts * logs[1]).sum() + weights @ jnp.abs(light - r * recent)
        return misfit + bend_weight * jnp.abs(jnp.diff(r, 2)).sum() - logs.sum()

    draws, seconds = nuts(potential, jnp.zeros(start.shape), dense, 400)
    return {"draws": np.exp(start[0] + scale[0] * draws[:, 0]), "seconds": seconds}


def mode(problem):
    import cvxpy as cp

    counts, unit = problem["counts"], problem["counts"].mean()
    r, light = cp.Variable(len(counts), nonneg=True), cp.Variable(len(counts), nonneg=True)
    errors = cp.abs(light - cp.multiply(problem["recent"] / unit, r))
    some = np.flatnonzero(counts)
    cost = cp.sum(cp.kl_div(counts[some] / unit, light[some])) + (counts == 0) @ light
    cost += problem["outlier_weights"] @ errors
    cost += float(problem["bend_weight"]) / unit * cp.norm1(cp.diff(r, 2))
    tight = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
    cp.Problem(cp.Minimize(cost)).solve(solver="CLARABEL", **tight)
    return {"r": r.value, "intensity": unit * light.value}


if __name__ == "__main__":
    job, problem = sys.argv[1], dict(np.load(sys.argv[2]))
    name, _, mass = job.partition("-")
    sampler = {"logistic": logistic, "epidemic": epidemic}.get(name)
    np.savez(sys.argv[3], **(sampler(problem, mass == "dense") if sampler else mode(problem)))
