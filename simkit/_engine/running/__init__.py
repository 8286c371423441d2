"""One run of a study, from what its journal holds to what is wanted.

`order.complete` says what happens in which order. The other modules are its steps, all of which
are functions of the `state.Run`.
"""
