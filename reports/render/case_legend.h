/* Spells out a case's name, since a stranger cannot guess what pp8 or tg4 means. */
#pragma once

/* Returns a sentence to be freed, or NULL if the name does not begin with such sizes. */
char *case_legend(const char *case_name);
