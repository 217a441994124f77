"""Runs the checkpoints of formats 1 and 2, whose memories and focuses came before today's. They do not train.

Shapes are as in `camvr.modules`, with v: image tokens, l: tokens in a span's slot, u: distinct tokens, w: a slot's
packed width, and S: the side of the focus grid.
"""
