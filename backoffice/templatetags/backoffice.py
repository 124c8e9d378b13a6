from django import template

from backoffice import cells

register = template.Library()
register.filter("show", cells.html)
register.filter("age", cells.age)
register.filter("pretty", cells.pretty)
register.filter("status", cells.status)
