/* Finds what other projects' Python wheels have installed near this library. */
#pragma once
#include "base/common.h"

/* The folder of the library or program that holds `address`; empty if that is not known. */
void tw_folder_of(const void *address, char *folder, size_t size);

/* Offers `accept` each match of a glob such as "nvidia/cu13/lib" in site-packages, until it takes one. */
bool tw_search_packages(const char *pattern, bool (*accept)(const char *path));
