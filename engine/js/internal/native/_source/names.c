#include "addon.h"

void names_switch(int on) {}
