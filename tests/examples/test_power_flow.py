import torch

from pgnn_dsl.examples import power_flow


def test_solver_delivers_each_load():
    torch.manual_seed(0)
    loads = torch.cat([power_flow.draw_loads(5), power_flow.PEAK.expand(1, 2, 5)])
    voltage = power_flow.solve(loads)
    arriving = torch.zeros_like(voltage)
    for src, dst, r, x, charging in zip(*power_flow.GRID.values(), strict=True):
        for here, there in ((src, dst), (dst, src)):
            current = (voltage[:, there] - voltage[:, here]) / (r + 1j * x) - 0.5j * charging * voltage[
                :, here
            ]
            arriving[:, here] += voltage[:, here] * current.conj()
    torch.testing.assert_close(arriving[:, 1:], torch.complex(loads[:, 0], loads[:, 1]), atol=1e-5, rtol=0)


def test_unsolved_cases_cut_the_error():
    torch.manual_seed(5)
    loads = power_flow.draw_loads(200)
    without, guided = (
        power_flow.voltage_error(
            power_flow.train(weighting, seed=0, rounds=15)(loads), power_flow.solve(loads)
        )
        for weighting in (0, 100)
    )
    assert guided.sqrt() < without.sqrt() / 2
