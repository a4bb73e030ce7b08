package cudaapi

import "strings"

// cuBLAS spells the type of a routine's numbers in its name, and hipBLAS does as it does.
const (
	blas        = "cublas hipblas"
	realBLAS    = "cublasS cublasD hipblasS hipblasD"
	complexBLAS = "cublasC cublasZ hipblasC hipblasZ"
	everyBLAS   = realBLAS + " " + complexBLAS
)

// libraryRows are the calls of cuBLAS, cuBLASLt, cuDNN, cuFFT, cuRAND and NCCL that make
// or destroy a handle, bind it to a stream or queue work. Those that only fill
// in a descriptor do nothing on the device, and are left out.
var libraryRows = []row{
	{HandleCreate, "o", blas, "Create LtCreate"},
	{HandleDestroy, "l", blas, "Destroy LtDestroy"},
	{HandleBind, "ls", blas, "SetStream"},
	{HandleSettings, "lf", blas, "SetPointerMode"},
	{Legacy, "___", blas, "SetVector GetVector SetMatrix GetMatrix"},
	{Submit, "__h___s", blas, "SetVectorAsync"},
	{Submit, "____h_s", blas, "GetVectorAsync"},
	{Submit, "___h___s", blas, "SetMatrixAsync"},
	{Submit, "_____h_s", blas, "GetMatrixAsync"},
	{HostResult, "l_____r", realBLAS, "dot"},
	{HostResult, "l_____r", complexBLAS, "dotu dotc"},
	{HostResult, "l___r", realBLAS, "nrm2 asum"},
	{HostResult, "l___r", blas, "Scnrm2 Dznrm2 Scasum Dzasum Isamax Idamax Icamax Izamax Isamin Idamin Icamin Izamin"},
	{HostResult, "l_______r", blas, "DotEx DotcEx"},
	{HostResult, "l____r", blas, "Nrm2Ex AsumEx IamaxEx IaminEx"},
	{Submit, "l", everyBLAS, `scal axpy copy swap rot gemv gbmv trmv tbmv tpmv trsv tpsv tbsv symv syr syr2
		gemm syrk syr2k syrkx symm trsm trmm geam dgmm tpttr trttp gemvBatched gemvStridedBatched gemmBatched gemmStridedBatched
		trsmBatched getrfBatched getriBatched getrsBatched matinvBatched geqrfBatched gelsBatched`},
	{Submit, "l", realBLAS, "rotm sbmv spmv ger spr spr2 gemmGroupedBatched"},
	{Submit, "l", complexBLAS, "hemv hbmv hpmv geru gerc her hpr her2 hpr2 gemm3m herk her2k herkx hemm"},
	{Submit, "l", blas, `Csscal Zdscal Csrot Zdrot ScalEx AxpyEx CopyEx SwapEx RotEx RotmEx Hgemm HgemmBatched HgemmStridedBatched
		SgemmEx CgemmEx Cgemm3mEx Cgemm3mBatched Cgemm3mStridedBatched CsyrkEx Csyrk3mEx CherkEx Cherk3mEx
		GemmEx GemmBatchedEx GemmStridedBatchedEx GemmGroupedBatchedEx`},
	{Submit, "l", "cublasHSH cublasHSS cublasTST cublasTSS", "gemvBatched gemvStridedBatched"},
	{Submit, "_______________s", blas, "LtMatmul"},
	{Submit, "__________s", blas, "LtMatrixTransform"},

	{HandleCreate, "o", "cudnn", "Create"},
	{HandleDestroy, "l", "cudnn", "Destroy"},
	{HandleBind, "ls", "cudnn", "SetStream"},
	{Submit, "l", "cudnnActivation cudnnSoftmax cudnnPooling cudnnDropout cudnnLRNCrossChannel cudnnDivisiveNormalization " +
		"cudnnSpatialTfGridGenerator cudnnSpatialTfSampler", "Forward Backward"},
	{Submit, "l", "cudnnBatchNormalization cudnnNormalization", "ForwardInference ForwardTraining Backward"},
	{Submit, "l", "cudnn", `BackendExecute FusedOpsExecute AddTensor OpTensor ReduceTensor SetTensor ScaleTensor TransformTensor
		TransformTensorEx TransformFilter Im2Col CTCLoss ConvolutionForward ConvolutionBiasActivationForward
		ConvolutionBackwardData ConvolutionBackwardFilter ConvolutionBackwardBias BatchNormalizationForwardTrainingEx
		BatchNormalizationBackwardEx RNNForward RNNBackwardData RNNBackwardWeights MultiHeadAttnForward
		MultiHeadAttnBackwardData MultiHeadAttnBackwardWeights`},

	{HandleCreate, "o", "cufft hipfft", "Create Plan1d Plan2d Plan3d PlanMany"},
	{Configure, "l", "cufft hipfft", "MakePlan1d MakePlan2d MakePlan3d MakePlanMany MakePlanMany64 XtMakePlanMany"},
	{HandleDestroy, "l", "cufft hipfft", "Destroy"},
	{HandleBind, "ls", "cufft hipfft", "SetStream"},
	{Submit, "l", "cufft hipfft", "ExecC2C ExecR2C ExecC2R ExecZ2Z ExecD2Z ExecZ2D XtExec"},

	{HandleCreate, "o", "curand hiprand", "CreateGenerator"},
	{HandleDestroy, "l", "curand hiprand", "DestroyGenerator"},
	{HandleBind, "ls", "curand hiprand", "SetStream"},
	{Submit, "l", "curand hiprand", `Generate GenerateLongLong GenerateUniform GenerateUniformDouble GenerateNormal
		GenerateNormalDouble GenerateLogNormal GenerateLogNormalDouble GeneratePoisson`},

	{HandleCreate, "o", "nccl", "CommInitRank CommInitRankConfig CommInitAll"},
	{HandleDestroy, "l", "nccl", "CommDestroy CommAbort"},
	{Submit, "_____s", "nccl", "AllGather AlltoAll Bcast Send Recv"},
	{Submit, "______s", "nccl", "AllReduce Broadcast ReduceScatter Gather Scatter"},
	{Submit, "_______s", "nccl", "Reduce"},
}

// hazards are those of the calls that were measured to differ from others with their operation.
var hazards = map[string]Hazard{
	"cublasLtCreate": Safe, "cudnnDestroy": ByMode, "cufftCreate": Safe, "cufftDestroy": ByMode, "curandDestroyGenerator": ByMode,
	"ncclCommDestroy": ByMode, "ncclCommAbort": ByMode,
	"cufftPlan1d": IfBlocking, "cufftPlan2d": IfBlocking, "cufftPlan3d": IfBlocking, "cufftPlanMany": IfBlocking,
	"cufftMakePlan1d": IfBlocking, "cufftMakePlan2d": IfBlocking, "cufftMakePlan3d": IfBlocking, "cufftMakePlanMany": IfBlocking,
	"cufftMakePlanMany64": IfBlocking, "cufftXtMakePlanMany": IfBlocking,
}

// Closed describes a function of a kernel library whose source is not at hand,
// and whose argument number at is a stream. It is taken to queue work there.
func Closed(name string, at int) Call {
	return Call{Name: name, Op: Submit, Roles: strings.Repeat(string(Other), at) + string(Stream)}
}

// IsOfCUDA reports whether a C function is named as those of CUDA and its libraries are, whether or not the table has it.
func IsOfCUDA(name string) bool {
	for _, prefix := range [...]string{"cuda", "cublas", "cudnn", "cufft", "curand", "cu", "hip", "nccl"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok && rest != "" && rest[0] >= 'A' && rest[0] <= 'Z' {
			return true
		}
	}
	return false
}
