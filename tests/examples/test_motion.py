from pgnn_dsl.examples import motion


def test_the_law_carries_the_network_beyond_its_samples(capsys):
    motion.main()
    *_, without_law, with_law = capsys.readouterr().out.splitlines()
    free_error, free_violation = map(float, without_law.split()[-2:])
    guided_error, guided_violation = map(float, with_law.split()[-2:])
    assert guided_error < 0.3 < 1 < free_error
    assert guided_violation < free_violation / 5
