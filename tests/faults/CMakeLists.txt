file(GLOB cases CONFIGURE_DEPENDS cases/*.cpp)
add_executable(anydev_fault_sweep main.cpp fixture.cpp sharer.cpp sweep.cpp trial.cpp ${cases} inject/faults.cpp
               inject/host_memory.cpp inject/image.cpp inject/plugin_proxy.cpp inject/system_calls.cpp)
target_link_libraries(anydev_fault_sweep PRIVATE anydev_test_support anydev_dlpack ${CMAKE_DL_LIBS})
# Every allocation of the drivers' compilers passes through this file.
set_source_files_properties(inject/host_memory.cpp PROPERTIES COMPILE_OPTIONS -O2
                                                              SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(${cases} fixture.cpp main.cpp sharer.cpp sweep.cpp trial.cpp inject/faults.cpp
                            inject/image.cpp PROPERTIES UNITY_GROUP cases)
set_target_properties(anydev_fault_sweep PROPERTIES UNITY_BUILD ${ANYDEV_UNITY} UNITY_BUILD_MODE GROUP)

anydev_add_backend_test(faults.cpu BACKEND cpu COMMAND anydev_fault_sweep
                        ENVIRONMENT ANYDEV_BACKENDS=cpu)

foreach(backend cuda hip level_zero opencl vulkan webgpu)
  if(TARGET anydev_${backend})
    string(TOUPPER ${backend} upper)
    target_sources(anydev_fault_sweep PRIVATE inject/${backend}_proxy.cpp)
    target_link_libraries(anydev_fault_sweep PRIVATE anydev_${backend}_headers)
    set_property(SOURCE inject/system_calls.cpp APPEND PROPERTY COMPILE_DEFINITIONS ANYDEV_WITH_${upper})
    anydev_add_backend_test(faults.${backend} BACKEND ${backend} COMMAND anydev_fault_sweep
                            ENVIRONMENT ANYDEV_BACKENDS=cpu,${backend} ${ANYDEV_SERIAL_LAVAPIPE})
  endif()
endforeach()

if(TARGET anydev_vulkan)
  # Staged copies and descriptor pools, neither of which a module has.
  anydev_add_backend_test(faults.vulkan.restricted BACKEND vulkan COMMAND anydev_fault_sweep ~anydev_module
                          ENVIRONMENT ANYDEV_BACKENDS=cpu,vulkan ${ANYDEV_SERIAL_LAVAPIPE}
                                      ANYDEV_VULKAN_RESTRICT=push_descriptors,unified_memory)
  # The validation layer slows down as a process goes on, so it gets a part of the cases.
  anydev_add_backend_test(faults.vulkan.validated BACKEND vulkan COMMAND anydev_fault_sweep stream
                          ENVIRONMENT ${ANYDEV_VULKAN_VALIDATED})
  anydev_add_backend_test(faults.vulkan.incoherent BACKEND vulkan COMMAND anydev_fault_sweep tensor
                          ENVIRONMENT ANYDEV_BACKENDS=cpu,vulkan ANYDEV_VULKAN_RESTRICT=coherent_memory)
  add_dependencies(anydev_fault_sweep anydev_vulkan_spy)
endif()
if(TARGET anydev_simulated_metal)
  add_dependencies(anydev_fault_sweep anydev_simulated_metal)
  target_sources(anydev_fault_sweep PRIVATE inject/metal_proxy.cpp)
  set_property(SOURCE inject/system_calls.cpp APPEND PROPERTY COMPILE_DEFINITIONS ANYDEV_WITH_METAL)
endif()
if(TARGET anydev_simulated_cuda)
  add_dependencies(anydev_fault_sweep anydev_simulated_cuda)
  anydev_add_backend_test(faults.cuda.simulated BACKEND cuda:0 COMMAND anydev_fault_sweep
                          ENVIRONMENT ${ANYDEV_SIMULATED_CUDA} ANYDEV_BACKENDS=cpu,cuda
                                      ANYDEV_TEST_REQUIRE=cuda)
endif()

if(TARGET anydev_plugin)
  add_dependencies(anydev_fault_sweep anydev_toy_plugin)
  target_compile_definitions(anydev_fault_sweep PRIVATE
                             ANYDEV_TOY_PLUGIN="$<TARGET_FILE:anydev_toy_plugin>")
  foreach(name blocking queued)
    add_dependencies(anydev_fault_sweep anydev_${name}_plugin)
    anydev_add_backend_test(faults.plugin.${name} BACKEND ${name}:0 COMMAND anydev_fault_sweep
                            ENVIRONMENT ${ANYDEV_${name}_PLUGIN})
  endforeach()
endif()
