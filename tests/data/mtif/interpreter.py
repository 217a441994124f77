"""Works out MTIF's answers from a build's programs and scene graphs. It shares no code with the generator."""

ROWS, COLUMNS = ("top", "middle", "bottom"), ("left", "center", "right")
GRID = {
    f"{row} {column}".replace("middle center", "center"): (x, y)
    for y, row in enumerate(ROWS)
    for x, column in enumerate(COLUMNS)
}
SCOPES = {"color": {"color"}, "yes_no": {"relation", "present", "valid"}, "count": {"count", "selected"}}


def middle(item, axis):
    return (item["box"][axis] + item["box"][axis + 2]) / 2


def fits(item, key, value):
    if key != "region":
        return item.get(key) == value
    name, region = value.split()
    if region == "half":
        return (middle(item, 0) < 0.5) == (name == "left")
    x, y = GRID[item["cell"]]
    return ROWS[y] == name if region == "row" else ("left", "middle", "right")[x] == name


class Interpreter:
    """Keeps a log of edits, and replays it whenever it needs the imagined scene."""

    def __init__(self, scenes):
        self.scenes, self.view = scenes, 0
        self.edits, self.names, self.facts, self.rule = [], {}, {}, None
        self.it = self.selection = self.was_valid = self.subject = None

    def imagined(self, view):
        items = [dict(item) for item in self.scenes[view]]
        for op, targets, values in self.edits if view == self.view else ():
            one, two = items[targets[0]], items[targets[-1]]
            if op == "swap":
                for key in {"box", "cell"} & one.keys():
                    one[key], two[key] = two[key], one[key]
            elif op == "move":
                (one["cell"],) = GRID.keys() - {item["cell"] for item in items}
            else:
                one.update({"color": values[0]} if op == "paint" else {"gone": True})
        return items

    def group(self, description, view):
        tests = [(key, value) for key, value in description.items() if key != "side"]
        return [i for i, item in enumerate(self.imagined(view)) if all(fits(item, *test) for test in tests)]

    def find(self, description, view):
        """Fails unless exactly one object is meant."""
        if "name" in description:
            return self.names[description["name"]]
        if "pronoun" in description:
            return self.it
        found = self.selection if "selected" in description else self.group(description, view)
        if "side" in description:
            assert not any(op != "paint" and targets[0] in found for op, targets, _ in self.edits if view == self.view)
            ordered = sorted(
                found, key=lambda i: middle(self.scenes[view][i], 0), reverse=description["side"] == "right"
            )
            assert abs(middle(self.scenes[view][ordered[0]], 0) - middle(self.scenes[view][ordered[1]], 0)) > 0.1
            found = ordered[:1]
        (index,) = found
        return view, index

    def present(self, description):
        return [i for i in self.group(description, self.view) if "gone" not in self.imagined(self.view)[i]]

    def turn(self, steps, view):
        """The answer to a turn at which scene number `view` is in view."""
        if view != self.view:
            self.view, self.edits = view, []
        self.subject = None
        for step in steps:
            op, objects, values = step["op"], step.get("objects", []), step.get("values", [])
            if op.startswith("ask_"):
                answer = self.ask(op[4:], objects, values, view - (step.get("about") == "previous"))
                answer = {True: "yes", False: "no"}[answer] if isinstance(answer, bool) else str(answer)
                if self.rule and op[4:] in SCOPES[self.rule[1]]:
                    return f"{self.rule[2]} {answer}" if self.rule[0] == "rule_before" else f"{answer} {self.rule[2]}"
                return answer
            self.do(op, objects, values)
        return "OK."

    def ask(self, what, objects, values, view):
        if what == "fact":
            return self.facts[values[0]]
        if what == "valid":
            return self.was_valid
        if what in ("selected", "count"):
            return len(self.selection if what == "selected" else self.present(objects[0]))
        found = [self.find(description, view) for description in objects]
        self.subject = found[0]
        item, *others = (self.imagined(picture)[index] for picture, index in found)
        if what == "present":
            return "gone" not in item
        assert "gone" not in item
        if what == "relation":
            axis = int(values[0] in ("above", "below"))
            assert abs(middle(item, axis) - middle(others[0], axis)) > 0.1
            return (middle(item, axis) < middle(others[0], axis)) == (values[0] in ("left", "above"))
        return item["noun" if what in ("shape", "category") else what]

    def do(self, op, objects, values):
        if op in ("fact", "correct_fact"):
            self.facts[values[0]] = values[1]
        elif "rule" in op:
            self.rule = None if op == "lift_rule" else (op, *values)
        elif op in ("point", "name"):
            self.it = self.subject = self.find(objects[0], self.view)
            self.names |= dict.fromkeys(values, self.it)
        elif op == "select":
            self.selection = {index for description in objects for index in self.present(description)}
        elif op in ("keep", "drop"):
            tested = set(self.present(objects[0]))
            self.selection = self.selection & tested if op == "keep" else self.selection - tested
        elif op == "attempt":
            assert len(self.group(objects[0], self.view)) <= 1
            self.was_valid = bool(self.present(objects[0]))
            if self.was_valid:
                self.do("remove", objects, values)
        elif op in ("reset", "undo"):
            self.edits = [] if op == "reset" else self.edits[:-1]
        elif op == "correct_paint":
            self.edits.append(("paint", self.edits.pop()[1], values))
            self.subject = (self.view, self.edits[-1][1][0])
        elif op == "correct_removal":
            assert self.edits.pop()[0] == "remove"
            self.do("remove", objects, values)
        elif op not in ("remark", "show"):
            found = [self.find(description, self.view) for description in objects]
            assert all(view == self.view and "gone" not in self.imagined(view)[index] for view, index in found)
            self.edits.append((op, [index for _, index in found], values))
            self.subject = found[0] if len(found) == 1 else None
