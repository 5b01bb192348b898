"""kernels.c as PTX. `make ptx` writes this file, because only Python files travel to a node."""

PTX = b"""\
.version 6.4
.target sm_70
.address_size 64
.visible .entry fill(
.param .u64 fill_param_0,
.param .u64 fill_param_1,
.param .u64 fill_param_2,
.param .u64 fill_param_3,
.param .u64 fill_param_4
)
{
.reg .pred %p<3>;
.reg .b32 %r<5>;
.reg .b64 %rd<25>;
ld.param.u64 %rd7, [fill_param_0];
ld.param.u64 %rd8, [fill_param_1];
ld.param.u64 %rd9, [fill_param_2];
ld.param.u64 %rd10, [fill_param_3];
ld.param.u64 %rd11, [fill_param_4];
mov.u32 %r1, %ctaid.x;
mov.u32 %r2, %ntid.x;
cvt.u64.u32 %rd1, %r2;
mul.wide.u32 %rd12, %r1, %r2;
mov.u32 %r3, %tid.x;
cvt.u64.u32 %rd13, %r3;
add.s64 %rd24, %rd12, %rd13;
setp.ge.u64 %p1, %rd24, %rd8;
@%p1 bra $L__BB0_3;
mov.u32 %r4, %nctaid.x;
cvt.u64.u32 %rd14, %r4;
mul.lo.s64 %rd3, %rd14, %rd1;
cvta.to.global.u64 %rd4, %rd7;
$L__BB0_2:
add.s64 %rd15, %rd24, %rd9;
mul.lo.s64 %rd16, %rd15, -7046029254386353131;
add.s64 %rd17, %rd16, -7046029254386353131;
shr.u64 %rd18, %rd17, 32;
xor.b64 %rd19, %rd18, %rd17;
and.b64 %rd20, %rd19, %rd10;
xor.b64 %rd21, %rd20, %rd11;
shl.b64 %rd22, %rd24, 3;
add.s64 %rd23, %rd4, %rd22;
st.global.u64 [%rd23], %rd21;
add.s64 %rd24, %rd24, %rd3;
setp.lt.u64 %p2, %rd24, %rd8;
@%p2 bra $L__BB0_2;
$L__BB0_3:
ret;
}
.visible .entry verify(
.param .u64 verify_param_0,
.param .u64 verify_param_1,
.param .u64 verify_param_2,
.param .u64 verify_param_3,
.param .u64 verify_param_4,
.param .u64 verify_param_5
)
{
.reg .pred %p<5>;
.reg .b32 %r<5>;
.reg .b64 %rd<37>;
ld.param.u64 %rd10, [verify_param_0];
ld.param.u64 %rd11, [verify_param_1];
ld.param.u64 %rd12, [verify_param_2];
ld.param.u64 %rd13, [verify_param_3];
ld.param.u64 %rd14, [verify_param_4];
ld.param.u64 %rd15, [verify_param_5];
mov.u32 %r1, %ctaid.x;
mov.u32 %r2, %ntid.x;
cvt.u64.u32 %rd1, %r2;
mul.wide.u32 %rd17, %r1, %r2;
mov.u32 %r3, %tid.x;
cvt.u64.u32 %rd18, %r3;
add.s64 %rd34, %rd17, %rd18;
setp.ge.u64 %p1, %rd34, %rd11;
mov.u64 %rd36, 0;
@%p1 bra $L__BB1_3;
mov.u32 %r4, %nctaid.x;
cvt.u64.u32 %rd20, %r4;
mul.lo.s64 %rd3, %rd20, %rd1;
cvta.to.global.u64 %rd4, %rd10;
mov.u64 %rd36, 0;
$L__BB1_2:
add.s64 %rd21, %rd34, %rd12;
mul.lo.s64 %rd22, %rd21, -7046029254386353131;
add.s64 %rd23, %rd22, -7046029254386353131;
shr.u64 %rd24, %rd23, 32;
xor.b64 %rd25, %rd24, %rd23;
and.b64 %rd26, %rd25, %rd13;
xor.b64 %rd27, %rd26, %rd14;
shl.b64 %rd28, %rd34, 3;
add.s64 %rd29, %rd4, %rd28;
ld.global.u64 %rd30, [%rd29];
setp.ne.s64 %p2, %rd30, %rd27;
selp.u64 %rd31, 1, 0, %p2;
add.s64 %rd36, %rd36, %rd31;
add.s64 %rd34, %rd34, %rd3;
setp.lt.u64 %p3, %rd34, %rd11;
@%p3 bra $L__BB1_2;
$L__BB1_3:
setp.eq.s64 %p4, %rd36, 0;
@%p4 bra $L__BB1_5;
cvta.to.global.u64 %rd32, %rd15;
atom.global.add.u64 %rd33, [%rd32], %rd36;
$L__BB1_5:
ret;
}
.visible .entry fp32(
.param .u64 fp32_param_0,
.param .u64 fp32_param_1,
.param .u64 fp32_param_2
)
{
.reg .pred %p<12>;
.reg .f32 %f<82>;
.reg .b32 %r<9>;
.reg .b64 %rd<28>;
ld.param.u64 %rd10, [fp32_param_0];
ld.param.u64 %rd11, [fp32_param_1];
ld.param.u64 %rd12, [fp32_param_2];
setp.eq.s64 %p1, %rd11, 0;
mov.u64 %rd27, 0;
@%p1 bra $L__BB2_5;
mov.u32 %r3, %tid.x;
cvt.u64.u32 %rd1, %r3;
cvta.to.global.u64 %rd2, %rd10;
mov.u64 %rd27, 0;
mov.u64 %rd26, %rd27;
$L__BB2_2:
add.s64 %rd16, %rd26, %rd1;
shl.b64 %rd17, %rd16, 4;
and.b64 %rd18, %rd17, 240;
add.s64 %rd5, %rd2, %rd18;
ld.global.f32 %f81, [%rd5];
ld.global.f32 %f80, [%rd5+4];
ld.global.f32 %f79, [%rd5+8];
ld.global.f32 %f78, [%rd5+12];
mov.u32 %r8, 0;
$L__BB2_3:
.pragma "nounroll";
mov.f32 %f13, 0fBFF80000;
fma.rn.f32 %f14, %f81, %f81, %f13;
fma.rn.f32 %f15, %f14, %f14, %f13;
fma.rn.f32 %f16, %f80, %f80, %f13;
fma.rn.f32 %f17, %f16, %f16, %f13;
fma.rn.f32 %f18, %f79, %f79, %f13;
fma.rn.f32 %f19, %f18, %f18, %f13;
fma.rn.f32 %f20, %f78, %f78, %f13;
fma.rn.f32 %f21, %f20, %f20, %f13;
fma.rn.f32 %f22, %f15, %f15, %f13;
fma.rn.f32 %f23, %f17, %f17, %f13;
fma.rn.f32 %f24, %f19, %f19, %f13;
fma.rn.f32 %f25, %f21, %f21, %f13;
fma.rn.f32 %f26, %f22, %f22, %f13;
fma.rn.f32 %f27, %f23, %f23, %f13;
fma.rn.f32 %f28, %f24, %f24, %f13;
fma.rn.f32 %f29, %f25, %f25, %f13;
fma.rn.f32 %f30, %f26, %f26, %f13;
fma.rn.f32 %f31, %f27, %f27, %f13;
fma.rn.f32 %f32, %f28, %f28, %f13;
fma.rn.f32 %f33, %f29, %f29, %f13;
fma.rn.f32 %f34, %f30, %f30, %f13;
fma.rn.f32 %f35, %f31, %f31, %f13;
fma.rn.f32 %f36, %f32, %f32, %f13;
fma.rn.f32 %f37, %f33, %f33, %f13;
fma.rn.f32 %f38, %f34, %f34, %f13;
fma.rn.f32 %f39, %f35, %f35, %f13;
fma.rn.f32 %f40, %f36, %f36, %f13;
fma.rn.f32 %f41, %f37, %f37, %f13;
fma.rn.f32 %f42, %f38, %f38, %f13;
fma.rn.f32 %f43, %f39, %f39, %f13;
fma.rn.f32 %f44, %f40, %f40, %f13;
fma.rn.f32 %f45, %f41, %f41, %f13;
fma.rn.f32 %f46, %f42, %f42, %f13;
fma.rn.f32 %f47, %f43, %f43, %f13;
fma.rn.f32 %f48, %f44, %f44, %f13;
fma.rn.f32 %f49, %f45, %f45, %f13;
fma.rn.f32 %f50, %f46, %f46, %f13;
fma.rn.f32 %f51, %f47, %f47, %f13;
fma.rn.f32 %f52, %f48, %f48, %f13;
fma.rn.f32 %f53, %f49, %f49, %f13;
fma.rn.f32 %f54, %f50, %f50, %f13;
fma.rn.f32 %f55, %f51, %f51, %f13;
fma.rn.f32 %f56, %f52, %f52, %f13;
fma.rn.f32 %f57, %f53, %f53, %f13;
fma.rn.f32 %f58, %f54, %f54, %f13;
fma.rn.f32 %f59, %f55, %f55, %f13;
fma.rn.f32 %f60, %f56, %f56, %f13;
fma.rn.f32 %f61, %f57, %f57, %f13;
fma.rn.f32 %f62, %f58, %f58, %f13;
fma.rn.f32 %f63, %f59, %f59, %f13;
fma.rn.f32 %f64, %f60, %f60, %f13;
fma.rn.f32 %f65, %f61, %f61, %f13;
fma.rn.f32 %f66, %f62, %f62, %f13;
fma.rn.f32 %f67, %f63, %f63, %f13;
fma.rn.f32 %f68, %f64, %f64, %f13;
fma.rn.f32 %f69, %f65, %f65, %f13;
fma.rn.f32 %f70, %f66, %f66, %f13;
fma.rn.f32 %f71, %f67, %f67, %f13;
fma.rn.f32 %f72, %f68, %f68, %f13;
fma.rn.f32 %f73, %f69, %f69, %f13;
fma.rn.f32 %f81, %f70, %f70, %f13;
fma.rn.f32 %f80, %f71, %f71, %f13;
fma.rn.f32 %f79, %f72, %f72, %f13;
fma.rn.f32 %f78, %f73, %f73, %f13;
add.s32 %r8, %r8, 16;
setp.ne.s32 %p2, %r8, 128;
@%p2 bra $L__BB2_3;
ld.global.f32 %f74, [%rd5+256];
setp.neu.f32 %p3, %f81, %f74;
ld.global.f32 %f75, [%rd5+260];
setp.neu.f32 %p4, %f80, %f75;
or.pred %p5, %p3, %p4;
ld.global.f32 %f76, [%rd5+264];
setp.neu.f32 %p6, %f79, %f76;
or.pred %p7, %p5, %p6;
ld.global.f32 %f77, [%rd5+268];
setp.neu.f32 %p8, %f78, %f77;
or.pred %p9, %p7, %p8;
selp.u64 %rd19, 1, 0, %p9;
add.s64 %rd27, %rd27, %rd19;
add.s64 %rd26, %rd26, 1;
setp.lt.u64 %p10, %rd26, %rd11;
@%p10 bra $L__BB2_2;
$L__BB2_5:
mov.u32 %r5, %smid;
shl.b32 %r6, %r5, 1;
and.b32 %r7, %r6, 2046;
cvta.to.global.u64 %rd20, %rd12;
mul.wide.u32 %rd21, %r7, 8;
add.s64 %rd9, %rd20, %rd21;
mov.u64 %rd22, 1;
st.global.u64 [%rd9], %rd22;
setp.eq.s64 %p11, %rd27, 0;
@%p11 bra $L__BB2_7;
add.s64 %rd23, %rd9, 8;
atom.global.add.u64 %rd24, [%rd23], %rd27;
$L__BB2_7:
ret;
}
.visible .entry fp64(
.param .u64 fp64_param_0,
.param .u64 fp64_param_1,
.param .u64 fp64_param_2
)
{
.reg .pred %p<12>;
.reg .b32 %r<9>;
.reg .f64 %fd<82>;
.reg .b64 %rd<33>;
ld.param.u64 %rd10, [fp64_param_0];
ld.param.u64 %rd11, [fp64_param_1];
setp.eq.s64 %p1, %rd11, 0;
mov.u64 %rd32, 0;
@%p1 bra $L__BB3_5;
mov.u32 %r3, %tid.x;
cvt.u64.u32 %rd1, %r3;
cvta.to.global.u64 %rd2, %rd10;
mov.u64 %rd32, 0;
mov.u64 %rd31, %rd32;
$L__BB3_2:
add.s64 %rd16, %rd31, %rd1;
shl.b64 %rd17, %rd16, 5;
and.b64 %rd18, %rd17, 480;
add.s64 %rd5, %rd2, %rd18;
ld.global.f64 %fd81, [%rd5];
ld.global.f64 %fd80, [%rd5+8];
ld.global.f64 %fd79, [%rd5+16];
ld.global.f64 %fd78, [%rd5+24];
mov.u32 %r8, 0;
$L__BB3_3:
.pragma "nounroll";
mov.f64 %fd13, 0dBFFF000000000000;
fma.rn.f64 %fd14, %fd81, %fd81, %fd13;
fma.rn.f64 %fd15, %fd14, %fd14, %fd13;
fma.rn.f64 %fd16, %fd80, %fd80, %fd13;
fma.rn.f64 %fd17, %fd16, %fd16, %fd13;
fma.rn.f64 %fd18, %fd79, %fd79, %fd13;
fma.rn.f64 %fd19, %fd18, %fd18, %fd13;
fma.rn.f64 %fd20, %fd78, %fd78, %fd13;
fma.rn.f64 %fd21, %fd20, %fd20, %fd13;
fma.rn.f64 %fd22, %fd15, %fd15, %fd13;
fma.rn.f64 %fd23, %fd17, %fd17, %fd13;
fma.rn.f64 %fd24, %fd19, %fd19, %fd13;
fma.rn.f64 %fd25, %fd21, %fd21, %fd13;
fma.rn.f64 %fd26, %fd22, %fd22, %fd13;
fma.rn.f64 %fd27, %fd23, %fd23, %fd13;
fma.rn.f64 %fd28, %fd24, %fd24, %fd13;
fma.rn.f64 %fd29, %fd25, %fd25, %fd13;
fma.rn.f64 %fd30, %fd26, %fd26, %fd13;
fma.rn.f64 %fd31, %fd27, %fd27, %fd13;
fma.rn.f64 %fd32, %fd28, %fd28, %fd13;
fma.rn.f64 %fd33, %fd29, %fd29, %fd13;
fma.rn.f64 %fd34, %fd30, %fd30, %fd13;
fma.rn.f64 %fd35, %fd31, %fd31, %fd13;
fma.rn.f64 %fd36, %fd32, %fd32, %fd13;
fma.rn.f64 %fd37, %fd33, %fd33, %fd13;
fma.rn.f64 %fd38, %fd34, %fd34, %fd13;
fma.rn.f64 %fd39, %fd35, %fd35, %fd13;
fma.rn.f64 %fd40, %fd36, %fd36, %fd13;
fma.rn.f64 %fd41, %fd37, %fd37, %fd13;
fma.rn.f64 %fd42, %fd38, %fd38, %fd13;
fma.rn.f64 %fd43, %fd39, %fd39, %fd13;
fma.rn.f64 %fd44, %fd40, %fd40, %fd13;
fma.rn.f64 %fd45, %fd41, %fd41, %fd13;
fma.rn.f64 %fd46, %fd42, %fd42, %fd13;
fma.rn.f64 %fd47, %fd43, %fd43, %fd13;
fma.rn.f64 %fd48, %fd44, %fd44, %fd13;
fma.rn.f64 %fd49, %fd45, %fd45, %fd13;
fma.rn.f64 %fd50, %fd46, %fd46, %fd13;
fma.rn.f64 %fd51, %fd47, %fd47, %fd13;
fma.rn.f64 %fd52, %fd48, %fd48, %fd13;
fma.rn.f64 %fd53, %fd49, %fd49, %fd13;
fma.rn.f64 %fd54, %fd50, %fd50, %fd13;
fma.rn.f64 %fd55, %fd51, %fd51, %fd13;
fma.rn.f64 %fd56, %fd52, %fd52, %fd13;
fma.rn.f64 %fd57, %fd53, %fd53, %fd13;
fma.rn.f64 %fd58, %fd54, %fd54, %fd13;
fma.rn.f64 %fd59, %fd55, %fd55, %fd13;
fma.rn.f64 %fd60, %fd56, %fd56, %fd13;
fma.rn.f64 %fd61, %fd57, %fd57, %fd13;
fma.rn.f64 %fd62, %fd58, %fd58, %fd13;
fma.rn.f64 %fd63, %fd59, %fd59, %fd13;
fma.rn.f64 %fd64, %fd60, %fd60, %fd13;
fma.rn.f64 %fd65, %fd61, %fd61, %fd13;
fma.rn.f64 %fd66, %fd62, %fd62, %fd13;
fma.rn.f64 %fd67, %fd63, %fd63, %fd13;
fma.rn.f64 %fd68, %fd64, %fd64, %fd13;
fma.rn.f64 %fd69, %fd65, %fd65, %fd13;
fma.rn.f64 %fd70, %fd66, %fd66, %fd13;
fma.rn.f64 %fd71, %fd67, %fd67, %fd13;
fma.rn.f64 %fd72, %fd68, %fd68, %fd13;
fma.rn.f64 %fd73, %fd69, %fd69, %fd13;
fma.rn.f64 %fd81, %fd70, %fd70, %fd13;
fma.rn.f64 %fd80, %fd71, %fd71, %fd13;
fma.rn.f64 %fd79, %fd72, %fd72, %fd13;
fma.rn.f64 %fd78, %fd73, %fd73, %fd13;
add.s32 %r8, %r8, 16;
setp.ne.s32 %p2, %r8, 128;
@%p2 bra $L__BB3_3;
add.s64 %rd29, %rd31, %rd1;
shl.b64 %rd28, %rd29, 5;
and.b64 %rd27, %rd28, 480;
add.s64 %rd26, %rd2, %rd27;
ld.global.f64 %fd74, [%rd26+512];
setp.neu.f64 %p3, %fd81, %fd74;
ld.global.f64 %fd75, [%rd26+520];
setp.neu.f64 %p4, %fd80, %fd75;
or.pred %p5, %p3, %p4;
ld.global.f64 %fd76, [%rd26+528];
setp.neu.f64 %p6, %fd79, %fd76;
or.pred %p7, %p5, %p6;
ld.global.f64 %fd77, [%rd26+536];
setp.neu.f64 %p8, %fd78, %fd77;
or.pred %p9, %p7, %p8;
selp.u64 %rd19, 1, 0, %p9;
add.s64 %rd32, %rd32, %rd19;
add.s64 %rd31, %rd31, 1;
setp.lt.u64 %p10, %rd31, %rd11;
@%p10 bra $L__BB3_2;
$L__BB3_5:
ld.param.u64 %rd25, [fp64_param_2];
mov.u32 %r5, %smid;
shl.b32 %r6, %r5, 1;
and.b32 %r7, %r6, 2046;
cvta.to.global.u64 %rd20, %rd25;
mul.wide.u32 %rd21, %r7, 8;
add.s64 %rd9, %rd20, %rd21;
mov.u64 %rd22, 1;
st.global.u64 [%rd9], %rd22;
setp.eq.s64 %p11, %rd32, 0;
@%p11 bra $L__BB3_7;
add.s64 %rd23, %rd9, 8;
atom.global.add.u64 %rd24, [%rd23], %rd32;
$L__BB3_7:
ret;
}
.visible .entry tensor(
.param .u64 tensor_param_0,
.param .u64 tensor_param_1,
.param .u64 tensor_param_2
)
{
.reg .pred %p<10>;
.reg .f32 %f<65>;
.reg .b32 %r<45>;
.reg .b64 %rd<66>;
.shared .align 32 .b8 _ZZN35_INTERNAL_00000000_9_kernels_c_fill15sum_of_productsEPKtS1_E4sums[4096];
ld.param.u64 %rd19, [tensor_param_0];
ld.param.u64 %rd16, [tensor_param_1];
cvta.to.global.u64 %rd1, %rd19;
setp.eq.s64 %p1, %rd16, 0;
mov.u64 %rd63, 0;
@%p1 bra $L__BB4_7;
mov.u32 %r23, %ctaid.x;
mov.u32 %r24, %ntid.x;
mul.wide.u32 %rd22, %r23, %r24;
mov.u32 %r25, %tid.x;
cvt.u64.u32 %rd23, %r25;
add.s64 %rd24, %rd22, %rd23;
shr.u64 %rd2, %rd24, 5;
shr.u32 %r26, %r25, 5;
cvt.u64.u32 %rd3, %r26;
mul.wide.u32 %rd25, %r26, 1024;
mov.u64 %rd26, _ZZN35_INTERNAL_00000000_9_kernels_c_fill15sum_of_productsEPKtS1_E4sums;
add.s64 %rd4, %rd26, %rd25;
and.b32 %r1, %r25, 31;
mov.u64 %rd62, 0;
shl.b64 %rd34, %rd3, 10;
mov.u64 %rd63, %rd62;
$L__BB4_2:
add.s64 %rd27, %rd62, %rd2;
cvt.u32.u64 %r28, %rd27;
shl.b32 %r29, %r28, 8;
and.b32 %r2, %r29, 1792;
mul.wide.u32 %rd28, %r2, 2;
add.s64 %rd29, %rd1, %rd28;
shl.b64 %rd30, %rd27, 9;
add.s64 %rd31, %rd30, 512;
and.b64 %rd32, %rd31, 3584;
add.s64 %rd33, %rd1, %rd32;
mov.u32 %r43, 0;
mov.u32 %r30, 16;
wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {%r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10}, [%rd29], %r30;
wmma.load.b.sync.aligned.row.m16n16k16.global.f16 {%r11, %r12, %r13, %r14, %r15, %r16, %r17, %r18}, [%rd33], %r30;
mov.f32 %f57, 0f00000000;
mov.f32 %f58, %f57;
mov.f32 %f59, %f57;
mov.f32 %f60, %f57;
mov.f32 %f61, %f57;
mov.f32 %f62, %f57;
mov.f32 %f63, %f57;
mov.f32 %f64, %f57;
$L__BB4_3:
.pragma "nounroll";
wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {%f25, %f26, %f27, %f28, %f29, %f30, %f31, %f32}, {%r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10}, {%r11, %r12, %r13, %r14, %r15, %r16, %r17, %r18}, {%f64, %f63, %f62, %f61, %f60, %f59, %f58, %f57};
wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {%f33, %f34, %f35, %f36, %f37, %f38, %f39, %f40}, {%r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10}, {%r11, %r12, %r13, %r14, %r15, %r16, %r17, %r18}, {%f25, %f26, %f27, %f28, %f29, %f30, %f31, %f32};
wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {%f41, %f42, %f43, %f44, %f45, %f46, %f47, %f48}, {%r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10}, {%r11, %r12, %r13, %r14, %r15, %r16, %r17, %r18}, {%f33, %f34, %f35, %f36, %f37, %f38, %f39, %f40};
wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {%f64, %f63, %f62, %f61, %f60, %f59, %f58, %f57}, {%r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10}, {%r11, %r12, %r13, %r14, %r15, %r16, %r17, %r18}, {%f41, %f42, %f43, %f44, %f45, %f46, %f47, %f48};
add.s32 %r43, %r43, 4;
setp.ne.s32 %p2, %r43, 256;
@%p2 bra $L__BB4_3;
bar.warp.sync -1;
mov.u32 %r31, 16;
wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [%rd4], {%f64, %f63, %f62, %f61, %f60, %f59, %f58, %f57}, %r31;
bar.warp.sync -1;
mov.u32 %r44, %r1;
$L__BB4_5:
add.s64 %rd61, %rd62, %rd2;
cvt.u32.u64 %r42, %rd61;
shl.b32 %r41, %r42, 8;
and.b32 %r40, %r41, 1792;
add.s64 %rd36, %rd26, %rd34;
mul.wide.s32 %rd37, %r44, 4;
add.s64 %rd38, %rd36, %rd37;
add.s32 %r32, %r44, %r40;
mul.wide.u32 %rd39, %r32, 4;
add.s64 %rd40, %rd1, %rd39;
ld.global.f32 %f49, [%rd40+4096];
ld.shared.f32 %f50, [%rd38];
setp.neu.f32 %p3, %f50, %f49;
selp.u64 %rd41, 1, 0, %p3;
add.s64 %rd42, %rd63, %rd41;
add.s32 %r33, %r32, 32;
mul.wide.u32 %rd43, %r33, 4;
add.s64 %rd44, %rd1, %rd43;
ld.global.f32 %f51, [%rd44+4096];
ld.shared.f32 %f52, [%rd38+128];
setp.neu.f32 %p4, %f52, %f51;
selp.u64 %rd45, 1, 0, %p4;
add.s64 %rd46, %rd42, %rd45;
add.s32 %r34, %r32, 64;
mul.wide.u32 %rd47, %r34, 4;
add.s64 %rd48, %rd1, %rd47;
ld.global.f32 %f53, [%rd48+4096];
ld.shared.f32 %f54, [%rd38+256];
setp.neu.f32 %p5, %f54, %f53;
selp.u64 %rd49, 1, 0, %p5;
add.s64 %rd50, %rd46, %rd49;
add.s32 %r35, %r44, 96;
add.s32 %r36, %r35, %r40;
mul.wide.u32 %rd51, %r36, 4;
add.s64 %rd52, %rd1, %rd51;
ld.global.f32 %f55, [%rd52+4096];
ld.shared.f32 %f56, [%rd38+384];
setp.neu.f32 %p6, %f56, %f55;
selp.u64 %rd53, 1, 0, %p6;
add.s64 %rd63, %rd50, %rd53;
add.s32 %r44, %r44, 128;
setp.lt.u32 %p7, %r35, 224;
@%p7 bra $L__BB4_5;
ld.param.u64 %rd59, [tensor_param_1];
add.s64 %rd62, %rd62, 1;
setp.lt.u64 %p8, %rd62, %rd59;
@%p8 bra $L__BB4_2;
$L__BB4_7:
ld.param.u64 %rd60, [tensor_param_2];
mov.u32 %r37, %smid;
shl.b32 %r38, %r37, 1;
and.b32 %r39, %r38, 2046;
cvta.to.global.u64 %rd54, %rd60;
mul.wide.u32 %rd55, %r39, 8;
add.s64 %rd15, %rd54, %rd55;
mov.u64 %rd56, 1;
st.global.u64 [%rd15], %rd56;
setp.eq.s64 %p9, %rd63, 0;
@%p9 bra $L__BB4_9;
add.s64 %rd57, %rd15, 8;
atom.global.add.u64 %rd58, [%rd57], %rd63;
$L__BB4_9:
ret;
}
"""  # noqa: E501
