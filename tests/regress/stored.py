"""Databases for the tests of `regress` and `report`."""

from tune.tiny import QUICK, TinyCase, with_rows

AWKWARD = "<script>alert(1)</script> ]]> --> \"a\" 'b' &amp; \x1b[0m \u00b5s \U0001f600"


class StoredCase(TinyCase):
    def search_rows(self, *rows, **changes):
        self.fntune("search", self.spec(**with_rows(list(rows)), **changes), *QUICK)

    def pretend_timed(self):
        for table in ("winners", "trials"):
            self.sql(f"UPDATE {table} SET device = 'Some GPU', us = 12.5")
        self.sql("UPDATE winners SET copy_us = 10, driver = '13.0'")
