void callBack(int threads, int n);
int forkWithAlarm(void);
void countSignals(void);
int sendSignals(int n);
long signalsSeen(void);
void startWaiters(void);
long takeInterruptions(void);
void startSpinner(void);
