"""For each bundled file, a true solution from a closed form or a solver that knows nothing of pgnn_dsl.

`SOLUTIONS[name](size)` gives a Case, the same in every run. `size` is the length of its longest dimension
(points, samples, cells or steps), from 16 up; the number of instances grows in proportion.
"""

from tests.constraints.solutions import earth, fields, matter, systems

SOLUTIONS = {
    builder.__name__: builder
    for builder in (*earth.BUILDERS, *fields.BUILDERS, *matter.BUILDERS, *systems.BUILDERS)
}
