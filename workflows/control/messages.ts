import { defineQuery, defineSignal } from '@temporalio/workflow';
import { CONTROL, type Progress, type SplitReport, type Throttle } from '../../job/control';

export const pauseSignal = defineSignal(CONTROL.pause);
export const resumeSignal = defineSignal(CONTROL.resume);
export const cancelSignal = defineSignal(CONTROL.cancel);
export const throttleSignal = defineSignal<[Throttle]>(CONTROL.throttle);
export const progressQuery = defineQuery<Progress>(CONTROL.progress);
/** Older histories hold one report in each. */
export const splitReportSignal = defineSignal<[SplitReport | SplitReport[]]>(CONTROL.splitReport);
export const valueQuery = defineQuery<unknown, [key: string]>(CONTROL.value);
export const noticeSignal = defineSignal<[string]>(CONTROL.notice);
